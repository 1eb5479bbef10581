#pragma once

#include <string_view>

#include "runtime/config/python/value.h"

namespace keel::python {

/// What a `for` goes through: items, keys or characters.
Values items_of(Heap& heap, const Value& iterable);

/// The items of a sequence that may be changed.
Values& mutable_items(const Value& list);

/// Null if the key is absent.
Value* find_key(Heap& heap, Dict& dict, const Value& key);
void set_key(Heap& heap, Dict& dict, const Value& key, Value value);

/// `dict.update(other)`, where `other` is a dict or holds pairs.
void update(Heap& heap, Dict& dict, const Value& other, int depth = 0);

/// `copy.deepcopy(value)`, except that what was shared within it no longer is.
Value deep_copy(Heap& heap, const Value& value, int depth = 0);

/// `object[index]`.
Value get_item(Heap& heap, const Value& object, const Value& index);
void set_item(Heap& heap, const Value& object, const Value& index, const Value& value);
void delete_item(Heap& heap, const Value& object, const Value& index);

struct Slice {
  Value start;
  Value stop;
  Value step;
};

Value get_slice(Heap& heap, const Value& object, const Slice& slice);
void set_slice(Heap& heap, const Value& object, const Slice& slice, const Value& iterable);
void delete_slice(Heap& heap, const Value& object, const Slice& slice);

/// `range(start, stop, step)`.
std::vector<std::int64_t> count_from(Heap& heap, std::int64_t start, std::int64_t stop,
                                     std::int64_t step);

}  // namespace keel::python
