#include "runtime/device/transfer.h"

#include <ATen/ATen.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "runtime/device/graph.h"

namespace keel {
namespace {

using Backend = c10::impl::VirtualGuardImpl;

at::Tensor pinned_like(const at::Tensor& tensor) {
  return at::empty(tensor.sizes(), at::dtype(tensor.dtype()).pinned_memory(true));
}

at::Tensor pinned(const at::Tensor& tensor) {
  return tensor.is_pinned() ? tensor : pinned_like(tensor).copy_(tensor);
}

}  // namespace

Fields pin(Fields fields, c10::Device device) {
  if (device.is_cpu()) return fields;
  // A new thread starts on device 0, where pinning would create a context.
  Backend(device.type()).setDevice(device);
  for (auto& [name, field] : fields) field = pinned(field);
  return fields;
}

at::Tensor upload(const at::Tensor& tensor, c10::Device device) {
  if (tensor.device() == device) return tensor;
  const at::Tensor source = pinned(tensor);
  GraphSources::keep(source);
  return source.to(device, tensor.scalar_type(), /*non_blocking=*/true);
}

BatchUploader::BatchUploader(c10::Device device) {
  if (!device.is_cpu()) stream_ = Backend(device.type()).getStreamFromGlobalPool(device);
}

Fields BatchUploader::upload(Fields fields) const {
  if (!stream_) return fields;
  const Backend backend(stream_->device_type());
  const c10::Stream compute = backend.getStream(stream_->device());
  const c10::StreamGuard on_own_stream(*stream_);
  for (auto& [name, field] : fields) {
    if (name.starts_with(kHostField)) continue;
    field = keel::upload(field, stream_->device());
    // Keeps the allocator from reusing the memory while the compute stream still reads it.
    backend.recordDataPtrOnStream(field.storage().data_ptr(), compute);
  }
  c10::Event copied(stream_->device_type());
  copied.record(*stream_);
  copied.block(compute);
  return fields;
}

Download::Download(const at::Tensor& tensor) : host_(tensor) {
  if (tensor.is_cpu()) return;
  const c10::Device device = tensor.device();
  host_ = pinned_like(tensor).copy_(tensor, /*non_blocking=*/true);
  arrived_.emplace(device.type()).record(Backend(device.type()).getStream(device));
}

const at::Tensor& Download::wait() const {
  if (arrived_) arrived_->synchronize();
  return host_;
}

}  // namespace keel
