#include "runtime/config/python/containers.h"

#include <algorithm>
#include <ranges>

#include "runtime/config/python/formatting.h"
#include "runtime/core/text.h"

namespace keel::python {
namespace {

// Also charges the heap for looking the key up in `dict`.
std::string name_of_key(Heap& heap, const Dict& dict, const Value& key) {
  if (key.sequence() || key.dict()) fail_type(key, "text or a number as a key");
  std::string name = to_text(heap, key);
  heap.spend_on_text(dict.entries.size() * (1 + name.size() / 64));
  return name;
}

[[noreturn]] void fail_key(Heap& heap, const Dict& dict, const Value& key) {
  const std::string name = to_text(heap, key).substr(0, 80);
  throw Problem("there is no key '{}' here\n{}", name, suggest(name, dict.entries.names()));
}

// What a ConfigDict makes of a value that is put in it.
Value adopted(Heap& heap, const Value& value, int depth) {
  Value result = value;
  if (const Sequence* sequence = value.sequence()) {
    result.data = heap.sequence(sequence->kind, sequence->items).data;
    for (Value& item : result.sequence()->items) item = adopted(heap, item, deeper(depth));
  } else if (const Dict* dict = value.dict(); dict && !dict->inherited) {
    result.data = heap.dict(/*inherited=*/true).data;
    for (const auto& [name, entry] : dict->entries) {
      const Value item = adopted(heap, entry.value, deeper(depth));
      result.dict()->entries[name_of_key(heap, *result.dict(), entry.key)] = {entry.key, item};
    }
  }
  return result;
}

std::int64_t position_of(const Value& index, const Values& items) {
  const std::int64_t position = as_integer(index);
  if (position < -std::ssize(items) || position >= std::ssize(items)) {
    throw Problem("the index {} is outside the {} items here", position, items.size());
  }
  return position < 0 ? position + std::ssize(items) : position;
}

struct Span {
  std::int64_t start;
  std::int64_t stop;
  std::int64_t step;
};

Span span_of(const Slice& slice, const Values& items) {
  const std::int64_t size = std::ssize(items);
  const std::int64_t step = slice.step.is_none() ? 1 : as_integer(slice.step);
  const std::int64_t low = step < 0 ? -1 : 0;
  const std::int64_t high = low + size;
  const auto bound = [&](const Value& value, std::int64_t fallback) {
    if (value.is_none()) return fallback;
    const std::int64_t position = as_integer(value);
    return std::clamp(position < 0 ? position + size : position, low, high);
  };
  return {bound(slice.start, step < 0 ? high : low), bound(slice.stop, step < 0 ? low : high),
          step};
}

std::vector<std::int64_t> positions_of(Heap& heap, const Slice& slice, const Values& items) {
  const auto [start, stop, step] = span_of(slice, items);
  return count_from(heap, start, stop, step);
}

}  // namespace

Values items_of(Heap& heap, const Value& iterable) {
  Values items;
  if (const Sequence* sequence = iterable.sequence()) {
    items = sequence->items;
  } else if (const Dict* dict = iterable.dict()) {
    for (const auto& [name, entry] : dict->entries) items.push_back(entry.key);
  } else if (const auto* text = iterable.get_if<std::string_view>()) {
    heap.spend(text->size());
    for (std::size_t start = 0, end = 1; end <= text->size(); ++end) {
      if (end < text->size() && (static_cast<unsigned char>((*text)[end]) >> 6U) == 2) continue;
      items.push_back({text->substr(start, end - start)});
      start = end;
    }
  } else {
    fail_type(iterable, "a list, tuple, dict or text");
  }
  heap.spend(items.size());
  return items;
}

Values& mutable_items(const Value& list) {
  Sequence* sequence = list.sequence();
  if (!sequence || sequence->kind == Sequence::Kind::tuple) fail_type(list, "a list to change");
  return sequence->items;
}

Value* find_key(Heap& heap, Dict& dict, const Value& key) {
  Dict::Entry* entry = dict.entries.find(name_of_key(heap, dict, key));
  return entry ? &entry->value : nullptr;
}

void set_key(Heap& heap, Dict& dict, const Value& key, Value value) {
  if (dict.inherited) value = adopted(heap, value, 0);
  heap.spend(2);
  dict.entries[name_of_key(heap, dict, key)] = {key, value};
  if (dict.entries.size() > kMaxConfigKeys) {
    throw Problem("a mapping may have at most {} keys", kMaxConfigKeys);
  }
}

void update(Heap& heap, Dict& dict, const Value& other, int depth) {
  for (const Value& item : items_of(heap, other)) {
    const Values pair =
        other.dict() ? Values{item, get_item(heap, other, item)} : items_of(heap, item);
    if (pair.size() != 2) fail_type(item, "a key and a value");
    const Value* old = dict.inherited && pair[1].dict() ? find_key(heap, dict, pair[0]) : nullptr;
    if (old && old->dict()) {
      update(heap, *old->dict(), pair[1], deeper(depth));
    } else {
      set_key(heap, dict, pair[0], pair[1]);
    }
  }
}

Value deep_copy(Heap& heap, const Value& value, int depth) {
  Value result = value;
  if (const Sequence* sequence = value.sequence()) {
    result.data = heap.sequence(sequence->kind, sequence->items).data;
    for (Value& item : result.sequence()->items) item = deep_copy(heap, item, deeper(depth));
  } else if (const Dict* dict = value.dict()) {
    result.data = heap.dict(dict->inherited).data;
    for (const auto& [name, entry] : dict->entries) {
      set_key(heap, *result.dict(), entry.key, deep_copy(heap, entry.value, deeper(depth)));
    }
  }
  return result;
}

Value get_item(Heap& heap, const Value& object, const Value& index) {
  if (Dict* dict = object.dict()) {
    if (const Value* value = find_key(heap, *dict, index)) return *value;
    fail_key(heap, *dict, index);
  }
  if (const Sequence* sequence = object.sequence()) {
    return sequence->items[position_of(index, sequence->items)];
  }
  const Values characters = items_of(heap, object);
  return characters[position_of(index, characters)];
}

void set_item(Heap& heap, const Value& object, const Value& index, const Value& value) {
  if (Dict* dict = object.dict()) {
    set_key(heap, *dict, index, value);
  } else {
    Values& items = mutable_items(object);
    items[position_of(index, items)] = value;
  }
}

void delete_item(Heap& heap, const Value& object, const Value& index) {
  if (Dict* dict = object.dict()) {
    if (!find_key(heap, *dict, index)) fail_key(heap, *dict, index);
    dict->entries.erase(to_text(heap, index));
  } else {
    Values& items = mutable_items(object);
    heap.spend(items.size() / 8);
    items.erase(items.begin() + position_of(index, items));
  }
}

Value get_slice(Heap& heap, const Value& object, const Slice& slice) {
  if (object.dict()) fail_type(object, "a list, tuple or text");
  const Values items = items_of(heap, object);
  Values chosen;
  for (const std::int64_t i : positions_of(heap, slice, items)) chosen.push_back(items[i]);
  if (object.sequence()) return heap.sequence(object.sequence()->kind, std::move(chosen));
  return heap.text(fmt::to_string(fmt::join(chosen | std::views::transform(as_text), "")));
}

void set_slice(Heap& heap, const Value& object, const Slice& slice, const Value& iterable) {
  Values& items = mutable_items(object);
  const Values added = items_of(heap, iterable);
  heap.spend(items.size());
  if (const auto [start, stop, step] = span_of(slice, items); step == 1) {
    items.insert(items.erase(items.begin() + start, items.begin() + std::max(start, stop)),
                 added.begin(), added.end());
    return;
  }
  const auto positions = positions_of(heap, slice, items);
  if (positions.size() != added.size()) {
    throw Problem("this slice has {} items, and is given {}", positions.size(), added.size());
  }
  for (std::size_t i = 0; i < added.size(); ++i) items[positions[i]] = added[i];
}

void delete_slice(Heap& heap, const Value& object, const Slice& slice) {
  Values& items = mutable_items(object);
  auto positions = positions_of(heap, slice, items);
  std::ranges::sort(positions, std::greater());
  for (const std::int64_t position : positions) delete_item(heap, object, {position});
}

std::vector<std::int64_t> count_from(Heap& heap, std::int64_t start, std::int64_t stop,
                                     std::int64_t step) {
  if (step == 0) throw Problem("a step cannot be zero");
  std::vector<std::int64_t> numbers;
  for (std::int64_t i = start; step > 0 ? i < stop : i > stop;) {
    heap.spend(1);
    numbers.push_back(i);
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return numbers;
}

}  // namespace keel::python
