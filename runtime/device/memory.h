// The memory that tensors take: counting it, and holding it under a limit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>

#include <c10/core/Device.h>

namespace keel {

/// While it lives, this thread's passes on `device` run out of memory once the tensors there take
/// `limit` bytes. Without a `limit`, the CPU has the machine's memory, or the container's, as its
/// limit: past that the system would kill the process without a word.
class MemoryLimit {
 public:
  MemoryLimit(c10::Device device, std::optional<std::uintmax_t> limit);
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit();

  /// The bytes that tensors took when this object was made, and the most that they have taken
  /// since.
  std::uintmax_t at_start() const { return at_start_; }
  std::uintmax_t peak() const;

 private:
  c10::Device device_;
  std::uintmax_t at_start_;
};

/// While it lives, this thread's new tensors are not counted. The loader, whose queue has a bound
/// of its own, works under one, so that its timing cannot decide whether a step fits.
class Unmetered {
 public:
  Unmetered();
  Unmetered(const Unmetered&) = delete;
  Unmetered& operator=(const Unmetered&) = delete;
  ~Unmetered();

 private:
  bool outer_;
};

/// For the CPU's allocator. `require_host_memory` throws if a block would pass this thread's limit,
/// and `count_host_memory` returns whether it counted the block.
void require_host_memory(std::size_t bytes);
bool count_host_memory(std::size_t bytes);
void refund_host_memory(std::size_t bytes);

/// Whether the exception means out of memory, on any device and however its library words it.
bool is_out_of_memory(const std::exception& exception);

}  // namespace keel
