#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace keel {

/// Large blocks from huge pages that are kept once touched.
///
/// malloc returns each big tensor to the kernel, so every step faults its activations in afresh.
/// Blocks here are reused by best fit and merged when freed, which keeps the memory held close to
/// the most that was ever in use.
class Arena {
 public:
  static constexpr std::size_t kAlignment = 64;

  /// Address space is reserved `segment_size` at a time; only what is used becomes memory.
  explicit Arena(std::size_t segment_size) : segment_size_(segment_size) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  /// `size` is a multiple of kAlignment. Throws std::bad_alloc.
  std::byte* allocate(std::size_t size);
  void release(std::byte* block, std::size_t size);

 private:
  void add_segment(std::size_t size);
  void add_free(std::byte* block, std::size_t size);
  void remove_free(std::byte* block, std::size_t size);

  std::size_t segment_size_;
  std::mutex mutex_;
  std::vector<std::span<std::byte>> segments_;
  std::map<std::byte*, std::size_t> free_by_address_;
  std::set<std::pair<std::size_t, std::byte*>> free_by_size_;
};

}  // namespace keel
