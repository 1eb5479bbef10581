#include "runtime/device/caching_allocator.h"

#include <new>

#include <c10/core/CPUAllocator.h>

#include "runtime/core/files.h"
#include "runtime/device/arena.h"
#include "runtime/device/memory.h"

namespace keel {
namespace {

// oneDNN frees by pointer alone, so each block starts with a header.
struct Header {
  std::size_t size;
  bool is_counted;
};
constexpr std::size_t kHeader = Arena::kAlignment;
constexpr std::size_t kSmallestArenaBlock = 1U << 16U;
constexpr std::align_val_t kAlignment{Arena::kAlignment};

// Never destroyed, since tensors in static storage may be freed after it would be.
Arena& arena() {
  static auto* const instance = new Arena(kGibibyte);
  return *instance;
}

void release(void* data) {
  if (!data) return;
  std::byte* block = static_cast<std::byte*>(data) - kHeader;
  const auto [size, is_counted] = *reinterpret_cast<const Header*>(block);
  if (is_counted) refund_host_memory(size);
  if (size < kSmallestArenaBlock) {
    operator delete(block, kAlignment);
  } else {
    arena().release(block, size);
  }
}

class CachingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    if (bytes == 0) return {nullptr, nullptr, &release, c10::kCPU};
    const std::size_t size = kHeader + (bytes + kHeader - 1) / kHeader * kHeader;
    require_host_memory(size);
    std::byte* block = size < kSmallestArenaBlock
                           ? static_cast<std::byte*>(operator new(size, kAlignment))
                           : arena().allocate(size);
    new (block) Header{size, count_host_memory(size)};
    return {block + kHeader, block + kHeader, &release, c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

void install_caching_allocator() {
  static auto* const allocator = new CachingAllocator;
  c10::SetCPUAllocator(allocator);
}

}  // namespace keel
