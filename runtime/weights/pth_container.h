#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "runtime/weights/pth_view.h"

namespace keel {

/// What `torch.save` wraps around its pickle and the storages that the pickle refers to. Failures
/// are InputErrors, which the caller completes with the file's name.
class PthContainer {
 public:
  virtual ~PthContainer() = default;

  /// The object that was saved.
  virtual const PickleValue& root() const = 0;
  /// A storage's size in bytes. If each storage is asked about once, the sizes are bounded by the
  /// file's.
  virtual std::size_t size_of(std::string_view storage) = 0;
  /// Reads a storage. `destination` must be `size_of(storage)` bytes long.
  virtual void read(std::string_view storage, std::span<char> destination) = 0;
  /// The tensor that `value` refers to, in a container that describes tensors outside its pickle.
  virtual const PthView* tensor_of(const PickleValue& /*value*/) const { return nullptr; }
};

/// The zip archive of PyTorch 1.6 and later. `bytes` must outlive the result.
std::unique_ptr<PthContainer> open_zip_pth(std::string_view bytes);

/// The earlier format: five pickles in a row, and then the storages.
std::unique_ptr<PthContainer> open_legacy_pth(std::string_view bytes);

/// The tar archive of PyTorch 0.1, which torchvision's first ResNets were published in.
std::unique_ptr<PthContainer> open_tar_pth(std::string_view bytes);

/// These take from the front of `bytes`: `count` elements of `size` bytes, or a 64-bit integer.
std::string_view take_elements(std::string_view& bytes, std::uint64_t count, std::size_t size);
std::int64_t take_integer(std::string_view& bytes);

}  // namespace keel
