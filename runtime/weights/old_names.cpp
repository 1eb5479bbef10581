#include "runtime/weights/old_names.h"

#include <array>
#include <string_view>

namespace keel {
namespace {

struct Renaming {
  std::string_view old;
  std::string_view current;
};

// MMOCR 0.x's DBHead. No other head has branches of these names.
constexpr std::array kRenamings{Renaming{"bbox_head.binarize.", "det_head.binarize."},
                                Renaming{"bbox_head.threshold.", "det_head.threshold."}};

std::string current_name(std::string name) {
  for (const auto& [old, current] : kRenamings) {
    const std::size_t start = name.find(old);
    if (start != std::string::npos && (start == 0 || name[start - 1] == '.'))
      name.replace(start, old.size(), current);
  }
  return name;
}

}  // namespace

TensorMap with_current_names(TensorMap tensors) {
  TensorMap renamed;
  for (auto& [name, tensor] : tensors) {
    const std::string current = current_name(name);
    renamed.emplace(tensors.contains(current) ? name : current, std::move(tensor));
  }
  return renamed;
}

}  // namespace keel
