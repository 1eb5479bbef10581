#include "runtime/dist/collectives.h"

#include <cstring>

#include <ATen/ATen.h>

#include "runtime/core/trace.h"

namespace keel {
namespace {

// A value that fits in this many bytes, with its length, is gathered in one round. The values that
// every step gathers do fit.
constexpr std::int64_t kShortValue = 64;

}  // namespace

Error Collectives::explain(const std::string& failure) {
  return PeerError("rank {} lost the other ranks: {}", rank(), failure);
}

void Collectives::await(const Work& work) {
  const TraceSpan span(TraceSpan::kCommunication);
  talk([&] { return work->wait(); });
}

ProcessGroup::Pending Collectives::start_sum(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return ProcessGroup::start_sum(tensor);
  // A device that has no backend of its own goes through the host.
  const bool stays = !tensor.is_cpu() && on_gpu_;
  std::vector tensors{stays ? tensor : tensor.cpu()};
  const Work work = start([&] { return (stays ? on_gpu_ : on_host_)->allreduce(tensors); });
  if (stays) return [=, this] { talk([&] { return work->wait(); }); };
  return [=, this] {
    await(work);
    tensor.copy_(tensors.front());
  };
}

std::vector<at::Tensor> Collectives::exchange(std::vector<std::uint8_t> bytes,
                                              std::int64_t length) {
  bytes.resize(length);
  std::vector own{at::tensor(bytes, at::kByte)};
  std::vector<std::vector<at::Tensor>> all{at::empty({size(), length}, at::kByte).unbind()};
  await(start([&] { return on_host_->allgather(all, own); }));
  return all.front();
}

std::vector<Json> Collectives::gather(const Json& value) {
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

void Collectives::broadcast(std::string& bytes, int source) {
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
  await(start([&] { return on_host_->broadcast(tensors, options); }));
  bytes.assign(data, tensors[0].nbytes());
}

}  // namespace keel
