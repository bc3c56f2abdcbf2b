#include "service/http_server.hpp"

#include <fmt/core.h>
#include <httplib.h>

#include "monitoring/log.hpp"
#include "records/error.hpp"

namespace sluice {
namespace {

using httplib::Request;
using httplib::Response;
using namespace std::chrono_literals;

/// The library's default would let a second service share the port unnoticed.
void allow_quick_restart(socket_t socket) {
  const int on = 1;
  ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
}

int bind(httplib::Server& server, const ListenAddress& address) {
  if (address.port == 0) return server.bind_to_any_port(address.host);
  return server.bind_to_port(address.host, address.port) ? address.port : -1;
}

}  // namespace

HttpServer::HttpServer(const ListenAddress& address, std::function<bool()> ready,
                       std::function<std::string()> metrics)
    : server_(std::make_unique<httplib::Server>()) {
  server_->Get("/healthz", [](const Request&, Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  server_->Get("/readyz", [ready = std::move(ready)](const Request&, Response& response) {
    response.status = ready() ? 200 : 503;
    response.set_content(response.status == 200 ? "ready\n" : "not ready\n", "text/plain");
  });
  server_->Get("/metrics", [metrics = std::move(metrics)](const Request&, Response& response) {
    response.set_content(metrics(), "text/plain; version=0.0.4; charset=utf-8");
  });
  // An open connection holds one of a few threads, and delays the stop.
  server_->set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(1s);
  server_->set_payload_max_length(0).set_tcp_nodelay(true).set_socket_options(allow_quick_restart);

  const int port = bind(*server_, address);
  if (port < 0) {
    throw Error(Fault::Invalid,
                fmt::format("cannot listen on {}:{}: the port is taken, or the host is not this "
                            "machine. Choose another with --listen",
                            address.host, address.port));
  }
  log_info(fmt::format("listening on {}:{}", address.host, port));
  listening_ = std::async(std::launch::async, [this] { return server_->listen_after_bind(); });
}

HttpServer::~HttpServer() {
  // A stop that comes before the server's loop has started is lost.
  do {
    server_->stop();
  } while (listening_.wait_for(100ms) != std::future_status::ready);
}

}  // namespace sluice
