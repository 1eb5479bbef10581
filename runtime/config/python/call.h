#pragma once

#include <initializer_list>
#include <string_view>

#include "runtime/config/python/value.h"

namespace keel::python {

/// The call of a function or method, with its arguments evaluated.
struct Call {
  Heap& heap;
  std::string_view name;
  /// The object whose method it is.
  Value self{};
  Values positional{};
  /// The keyword arguments, as a dict.
  Value keywords = heap.dict();
  /// Whether the calling file has the lazy-import style.
  bool is_lazy = false;

  /// One value for each parameter, with None for an omitted argument. The first `required`
  /// arguments may not be omitted.
  Values bind(std::size_t required, std::initializer_list<std::string_view> parameters) const;
  /// The argument of a function that takes exactly one.
  Value only() const { return bind(1, {"value"}).front(); }
};

using Function = Value (*)(const Call&);

}  // namespace keel::python
