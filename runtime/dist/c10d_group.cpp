#include "runtime/dist/c10d_group.h"

#include <cerrno>
#include <cstring>

#include <netinet/in.h>
#include <sys/socket.h>

#include <ATen/ATen.h>
#ifndef USE_C10D_GLOO
#define USE_C10D_GLOO
#endif
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "runtime/core/files.h"

namespace keel {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
// A dead peer closes its socket and is noticed at once. This only bounds the wait for a slow one.
constexpr std::chrono::minutes kTimeout{60};

class GlooGroup final : public ProcessGroup {
 public:
  GlooGroup(const Placement& placement, std::uint16_t port) : ProcessGroup(placement) {
    talk([&] {
      const auto store = c10::make_intrusive<c10d::TCPStore>(
          kLoopback, c10d::TCPStoreOptions{.port = port, .waitWorkers = false});
      auto options = c10d::ProcessGroupGloo::Options::create(kTimeout);
      options->devices.push_back(c10d::ProcessGroupGloo::createDeviceForHostname(kLoopback));
      backend_ = c10::make_intrusive<c10d::ProcessGroupGloo>(store, rank(), size(), options);
    });
  }

  void sum(const at::Tensor& tensor) override {
    if (tensor.numel() == 0) return;
    std::vector<at::Tensor> tensors{tensor};
    talk([&] { backend_->allreduce(tensors)->wait(); });
  }

  std::vector<Json> gather(const Json& value) override {
    std::vector<std::uint8_t> bytes = Json::to_cbor(value);
    const at::Tensor sizes = at::zeros({size()}, at::kLong);
    sizes[rank()] = std::ssize(bytes);
    sum(sizes);
    bytes.resize(sizes.max().item<std::int64_t>());

    std::vector<at::Tensor> own{at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte)};
    std::vector<std::vector<at::Tensor>> all{
        at::empty({size(), std::ssize(bytes)}, at::kByte).unbind()};
    talk([&] { backend_->allgather(all, own)->wait(); });

    std::vector<Json> values;
    for (const at::Tensor& padded : all.front()) {
      const auto* first = padded.const_data_ptr<std::uint8_t>();
      values.push_back(Json::from_cbor(first, first + padded.numel(), /*strict=*/false));
    }
    return values;
  }

 private:
  void talk(const auto& action) const {
    try {
      action();
    } catch (const std::exception& exception) {
      const auto* error = dynamic_cast<const c10::Error*>(&exception);
      throw PeerError("rank {} lost contact with the other ranks\n{}", rank(),
                      error ? error->what_without_backtrace() : exception.what());
    }
  }

  c10::intrusive_ptr<c10d::Backend> backend_;
};

}  // namespace

struct LocalRendezvous::Server {
  c10::intrusive_ptr<c10d::TCPStore> store;
  std::uint16_t port;
};

// Left to itself, TCPStore would listen on every interface, so it is handed a bound socket.
LocalRendezvous::LocalRendezvous() {
  Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  if (!listener.is_open() || bind(listener.number(), generic, length) != 0 ||
      getsockname(listener.number(), generic, &length) != 0) {
    throw ResourceError("cannot listen on {}: {}", kLoopback, std::strerror(errno));
  }
  const c10d::TCPStoreOptions options{.port = ntohs(address.sin_port),
                                      .isServer = true,
                                      .waitWorkers = false,
                                      .masterListenFd = listener.release()};
  server_ = std::make_unique<Server>(
      Server{c10::make_intrusive<c10d::TCPStore>(kLoopback, options), options.port});
}

LocalRendezvous::~LocalRendezvous() = default;

std::uint16_t LocalRendezvous::port() const { return server_->port; }

std::unique_ptr<ProcessGroup> join_local_group(const Placement& placement, std::uint16_t port) {
  return std::make_unique<GlooGroup>(placement, port);
}

}  // namespace keel
