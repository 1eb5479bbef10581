#include "runtime/weights/renaming.h"

#include <regex>

#include <ATen/ATen.h>

namespace keel {

TensorMap renamed(const TensorMap& tensors, const Renamings& renamings) {
  constexpr std::size_t kLongestName = 256;  // std::regex takes stack for each character.
  const std::vector<std::pair<std::regex, std::string>> rules(renamings.begin(), renamings.end());
  TensorMap result;
  for (const auto& [own, tensor] : tensors) {
    std::string name = own;
    for (const auto& [pattern, replacement] : rules) {
      if (name.size() <= kLongestName) name = std::regex_replace(name, pattern, replacement);
    }
    result.emplace(name, tensor);
  }
  return result;
}

void join_projections(TensorMap& tensors, const std::array<std::string_view, 3>& parts,
                      std::string_view whole) {
  for (const auto& [name, queries] : TensorMap(tensors)) {
    const std::size_t place = name.rfind(parts[0]);
    if (place == std::string::npos) continue;
    const auto spelt = [&, own = name](std::string_view part) {
      return std::string(own).replace(place, parts[0].size(), part);
    };
    const auto keys = tensors.find(spelt(parts[1]));
    const auto values = tensors.find(spelt(parts[2]));
    if (keys == tensors.end() || values == tensors.end() || queries.dim() == 0 ||
        !queries.is_same_size(keys->second) || !queries.is_same_size(values->second)) {
      continue;
    }
    tensors[spelt(whole)] = at::cat({queries, keys->second, values->second});
    for (const std::string_view part : parts) tensors.erase(spelt(part));
  }
}

}  // namespace keel
