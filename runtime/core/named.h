#pragma once

#include <algorithm>
#include <initializer_list>
#include <list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/core/error.h"

namespace keel {

/// A small map from names to values that keeps the order of insertion. A reference to a value stays
/// valid until that value is erased.
template <class T>
class Named {
 public:
  using Entry = std::pair<std::string, T>;

  Named() = default;
  Named(std::initializer_list<Entry> entries) : entries_(entries) {}

  const T* find(std::string_view name) const {
    for (const Entry& entry : entries_) {
      if (entry.first == name) return &entry.second;
    }
    return nullptr;
  }
  T* find(std::string_view name) { return const_cast<T*>(std::as_const(*this).find(name)); }
  bool contains(std::string_view name) const { return find(name) != nullptr; }

  const T& at(std::string_view name) const {
    if (const T* value = find(name)) return *value;
    throw InternalError("internal error: nothing is named '{}' among: {}", name,
                        fmt::join(names(), ", "));
  }

  /// The value of that name, added at the end if there is none.
  T& operator[](std::string_view name) {
    if (T* value = find(name)) return *value;
    return entries_.emplace_back(name, T{}).second;
  }

  void erase(std::string_view name) {
    entries_.remove_if([&](const Entry& entry) { return entry.first == name; });
  }

  std::vector<std::string> names() const {
    std::vector<std::string> result;
    result.reserve(entries_.size());
    for (const Entry& entry : entries_) result.push_back(entry.first);
    return result;
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

 private:
  std::list<Entry> entries_;
};

/// Losses, metrics and whatever else is logged.
using Scalars = Named<double>;

}  // namespace keel
