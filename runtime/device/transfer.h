#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <c10/core/Event.h>
#include <c10/core/Stream.h>

#include "runtime/core/tensors.h"

/// Copies between the host and an accelerator that never make the host wait for the device's queue
/// of work. On the CPU they copy nothing.
namespace keel {

/// A batch's fields whose names start with this are for the host to read, and are not uploaded.
inline constexpr std::string_view kHostField = "host.";
inline std::string on_host(std::string_view name) { return std::string(kHostField).append(name); }

/// Moves host tensors into page-locked memory, which a device can read while the host goes on.
/// Loader threads call it.
Fields pin(Fields fields, c10::Device device);

/// Queues the copy on the current stream. A tensor that is on the device already is returned.
at::Tensor upload(const at::Tensor& tensor, c10::Device device);

/// Uploads batches on a stream of its own, so that the copy overlaps the work already queued.
class BatchUploader {
 public:
  explicit BatchUploader(c10::Device device);

  /// Work queued on the current stream from now on may use the results.
  Fields upload(Fields fields) const;

 private:
  std::optional<c10::Stream> stream_;
};

/// A tensor on its way to the host.
class Download {
 public:
  explicit Download(const at::Tensor& tensor);

  /// Waits for the work that was queued before this object was made, and for none after.
  const at::Tensor& wait() const;

 private:
  at::Tensor host_;
  std::optional<c10::Event> arrived_;
};

}  // namespace keel
