#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace sluice {

enum class Fault {
  Invalid,       ///< The job or the call is wrong; running it again cannot help.
  Failed,        ///< A system refused or broke.
  Contention,    ///< A deadlock or lock timeout undid the work; doing it again may succeed.
  Disconnected,  ///< A connection was lost, went silent or could not be made.
  Cancelled,
};

/// Ends a step or a job. A bad row is no error: it is a `Rejection`.
///
/// `what()` names the place and the cause, and may go to any reader of the events topic. A row's
/// values, a job's SQL and server messages that could quote either belong in `detail()`.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message, std::string detail = {})
      : std::runtime_error(message), fault_(fault), detail_(std::move(detail)) {}

  Fault fault() const { return fault_; }
  /// Whether the same work may succeed a little later.
  bool is_passing() const { return fault_ == Fault::Contention || fault_ == Fault::Disconnected; }
  const std::string& detail() const { return detail_; }

  /// The message with its detail, for the job's owner.
  std::string full() const { return detail_.empty() ? what() : what() + (": " + detail_); }

  /// The same error, with the place where it happened in front.
  Error at(const std::string& place) const { return {fault_, place + ": " + what(), detail_}; }

 private:
  Fault fault_;
  std::string detail_;
};

/// The result of `step()`. An `Error` that it throws gets `place` in front.
template <class Step>
auto within(const std::string& place, Step step) {
  try {
    return step();
  } catch (const Error& error) {
    throw error.at(place);
  }
}

}  // namespace sluice
