#include "runtime/dist/c10d_group.h"

#include <cstring>

#include <ATen/ATen.h>

#ifndef USE_C10D_GLOO
#define USE_C10D_GLOO
#endif
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "runtime/core/text.h"
#include "runtime/dist/nccl.h"

namespace keel {
namespace {

// The watchdog decides how long is too long, so Gloo's own limit is out of the way.
constexpr std::chrono::days kGlooTimeout{7};
constexpr std::chrono::milliseconds kCheckInterval{200};
// Values that fit this, with their length, are gathered in one round. Those of every step do.
constexpr std::int64_t kShortValue = 64;

auto gloo_options(const std::string& address) {
  using Gloo = c10d::ProcessGroupGloo;
  auto options = Gloo::Options::create(kGlooTimeout);
  const char* interfaces = std::getenv("GLOO_SOCKET_IFNAME");
  if (!interfaces || *interfaces == '\0') {
    options->devices.push_back(Gloo::createDeviceForHostname(address));
    return options;
  }
  for (const std::string_view name : split(interfaces, ',')) {
    try {
      options->devices.push_back(Gloo::createDeviceForInterface(std::string(name)));
    } catch (const std::exception&) {
      throw InputError("GLOO_SOCKET_IFNAME names '{}', which has no address on {}", name,
                       host_name());
    }
  }
  return options;
}

}  // namespace

auto C10dGroup::talk(const auto& call) {
  try {
    return call();
  } catch (const std::exception& exception) {
    if (const Error own = as_error(exception); own.fault() != Fault::internal) throw Error(own);
    throw watchdog_.explain(std::string(plain_message(exception)));
  }
}

C10dGroup::Work C10dGroup::start(const auto& call) {
  check();
  ++progress_.collectives;
  return talk(call);
}

C10dGroup::C10dGroup(Job job, const Meeting& meeting, Watchdog& watchdog, Progress& progress)
    : ProcessGroup(meeting.placement),
      job_(std::move(job)),
      store_(meeting.store),
      watchdog_(watchdog),
      progress_(progress) {
  gloo_ = talk([&] {
    return c10::make_intrusive<c10d::ProcessGroupGloo>(store_, rank(), size(),
                                                       gloo_options(meeting.address));
  });
}

void C10dGroup::attach(c10::Device device) {
  if (!device.is_cuda() || nccl_) return;
  nccl_ = talk([&] { return connect_nccl(store_, job_, device); });
  watchdog_.on_verdict([backend = nccl_] { backend->abort(); });
}

// Gloo cannot be interrupted, so the wait is in slices, with a look at the watchdog between them.
void C10dGroup::await(const Work& work) {
  progress_.waiting = true;
  while (!work->isCompleted()) {
    check();
    try {
      work->wait(kCheckInterval);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failure is thrown below.
    }
  }
  talk([&] { return work->wait(); });
  progress_.waiting = false;
}

ProcessGroup::Pending C10dGroup::start_sum(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return ProcessGroup::start_sum(tensor);
  // A device that has no backend of its own goes through the host.
  std::vector tensors{tensor.is_cuda() ? tensor : tensor.cpu()};
  const Work work = start([&] { return (tensor.is_cuda() ? nccl_ : gloo_)->allreduce(tensors); });
  if (tensor.is_cuda()) return [=, this] { talk([&] { return work->wait(); }); };
  return [=, this] {
    await(work);
    tensor.copy_(tensors.front());
  };
}

std::vector<at::Tensor> C10dGroup::exchange(std::vector<std::uint8_t> bytes, std::int64_t length) {
  bytes.resize(length);
  std::vector own{at::tensor(bytes, at::kByte)};
  std::vector<std::vector<at::Tensor>> all{at::empty({size(), length}, at::kByte).unbind()};
  await(start([&] { return gloo_->allgather(all, own); }));
  return all.front();
}

std::vector<Json> C10dGroup::gather(const Json& value) {
  std::vector<std::uint8_t> bytes(sizeof(std::int64_t));
  Json::to_cbor(value, bytes);
  const std::int64_t length = std::ssize(bytes);
  std::memcpy(bytes.data(), &length, sizeof length);

  std::vector<at::Tensor> all = exchange(bytes, kShortValue);
  std::int64_t longest = 0;
  for (const at::Tensor& start : all) {
    longest = std::max(longest, *static_cast<const std::int64_t*>(start.const_data_ptr()));
  }
  if (longest > kShortValue) all = exchange(bytes, longest);

  std::vector<Json> values;
  for (const at::Tensor& padded : all) {
    const auto* first = padded.const_data_ptr<std::uint8_t>();
    values.push_back(
        Json::from_cbor(first + sizeof length, first + padded.numel(), /*strict=*/false));
  }
  return values;
}

void C10dGroup::broadcast(std::string& bytes, int source) {
  // The tensor owns the bytes, since Gloo goes on using them if the wait is given up.
  std::vector tensors{at::empty({gather(bytes.size())[source].get<std::int64_t>()}, at::kByte)};
  auto* data = static_cast<char*>(tensors[0].data_ptr());
  if (tensors[0].numel() == 0) {
    bytes.clear();
    return;
  }
  if (rank() == source) std::ranges::copy(bytes, data);
  c10d::BroadcastOptions options;
  options.rootRank = source;
  await(start([&] { return gloo_->broadcast(tensors, options); }));
  bytes.assign(data, tensors[0].nbytes());
}

void C10dGroup::leave() {
  gather({});
  watchdog_.on_verdict({});
  if (nccl_) talk([&] { nccl_->shutdown(); });
}

}  // namespace keel
