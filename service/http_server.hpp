#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>

#include "config/settings.hpp"

namespace httplib {
class Server;
}

namespace sluice {

/// Serves `/healthz`, `/readyz` and `/metrics` for as long as it lives.
class HttpServer {
 public:
  /// Throws `Error` if it cannot listen. The functions are called on several threads.
  HttpServer(const ListenAddress& address, std::function<bool()> ready,
             std::function<std::string()> metrics);
  ~HttpServer();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::future<bool> listening_;
};

}  // namespace sluice
