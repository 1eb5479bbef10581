#pragma once

#include <string_view>

#include "runtime/config/python/value.h"

namespace keel::python {

/// `+ - * / // % ** |`. Whole numbers have 64 bits, and an overflow is a Problem.
Value operate(Heap& heap, std::string_view operation, const Value& left, const Value& right);

/// `== != < <= > >=`, `in`, `not in`, `is` and `is not`.
bool compare(Heap& heap, std::string_view operation, const Value& left, const Value& right);

/// Sorts as Python does: in a stable way, and refusing what has no order.
void sort_values(Heap& heap, Values& values, bool reverse);

}  // namespace keel::python
