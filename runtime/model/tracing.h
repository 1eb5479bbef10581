// What a model's code may need to know while it is traced for an exported file.
#pragma once

#include <vector>

#include <ATen/record_function.h>

namespace keel {

/// While it lives, the passes on this thread are being traced.
class Tracing {
 public:
  Tracing();
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing();

  bool holds_for_any_size() const { return holds_for_any_size_; }

 private:
  friend void note_choice_by_size();
  bool holds_for_any_size_ = true;
};

/// A trace holds the operators that ran. So code that is traced takes no shortcut for a special
/// size, such as not padding by zero, and nothing from a cache.
bool is_traced();

/// Code calls this if the size of an image decides which operators it runs. An exported file then
/// takes images of one size.
void note_choice_by_size();

/// Runs `compute`, which a trace holds as one operator of that name and with those arguments.
at::Tensor trace_as(const char* name, const std::vector<c10::IValue>& arguments,
                    const auto& compute) {
  if (!is_traced()) return compute();
  RECORD_FUNCTION(name, arguments);
  at::Tensor result = compute();
  std::vector<c10::IValue> results{result};
  RECORD_OUTPUTS(results);
  return result;
}

}  // namespace keel
