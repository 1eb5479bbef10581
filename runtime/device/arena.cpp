#include "runtime/device/arena.h"

#include <algorithm>
#include <new>

#include <sys/mman.h>

namespace keel {

Arena::~Arena() {
  for (const auto segment : segments_) munmap(segment.data(), segment.size());
}

std::byte* Arena::allocate(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  if (free_by_size_.empty() || free_by_size_.rbegin()->first < size) add_segment(size);
  const auto [available, block] = *free_by_size_.lower_bound({size, nullptr});
  remove_free(block, available);
  if (available > size) add_free(block + size, available - size);
  return block;
}

void Arena::release(std::byte* block, std::size_t size) {
  const std::scoped_lock lock(mutex_);
  if (const auto after = free_by_address_.find(block + size); after != free_by_address_.end()) {
    size += after->second;
    remove_free(after->first, after->second);
  }
  if (auto before = free_by_address_.lower_bound(block); before != free_by_address_.begin()) {
    if (--before; before->first + before->second == block) {
      block = before->first;
      size += before->second;
      remove_free(before->first, before->second);
    }
  }
  add_free(block, size);
}

void Arena::add_segment(std::size_t size) {
  size = std::max(size, segment_size_);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, size, MADV_HUGEPAGE);  // Only advice: small pages work too.
  segments_.emplace_back(static_cast<std::byte*>(start), size);
  add_free(segments_.back().data(), size);
}

void Arena::add_free(std::byte* block, std::size_t size) {
  free_by_address_.emplace(block, size);
  free_by_size_.emplace(size, block);
}

void Arena::remove_free(std::byte* block, std::size_t size) {
  free_by_address_.erase(block);
  free_by_size_.erase({size, block});
}

}  // namespace keel
