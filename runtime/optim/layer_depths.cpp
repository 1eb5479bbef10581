#include "runtime/optim/layer_depths.h"

#include <algorithm>
#include <limits>

#include "runtime/core/text.h"

namespace keel {
namespace {

// "backbone.stages.2.blocks.5.norm1.weight" has the part "stages", and the numbers 2 and 5.
struct BackboneName {
  explicit BackboneName(std::string_view name) : words(split(name, '.')) {
    if (words.size() < 2 || words[0] != "backbone") return;
    part = words[1];
    for (const std::string_view word : words) {
      if (const auto number = parse_number<std::int64_t>(word)) numbers.push_back(*number);
    }
  }

  bool is(std::string_view wanted, std::size_t least_numbers) const {
    return part == wanted && numbers.size() >= least_numbers;
  }
  bool has(std::string_view word) const { return std::ranges::count(words, word) > 0; }

  std::vector<std::string_view> words;
  std::string_view part;
  std::vector<std::int64_t> numbers;
};

}  // namespace

LayerDepths::LayerDepths(const std::vector<Parameter>& parameters) {
  const auto note = [&](Network network, std::int64_t stage, std::int64_t block) {
    network_ = network;
    blocks_[stage] = std::max(blocks_[stage], block + 1);
  };
  for (const Parameter& parameter : parameters) {
    const BackboneName name(parameter.name);
    if (name.is("layers", 1)) note(Network::transformer, 0, name.numbers[0]);
    if (!name.is("stages", 2)) continue;
    if (name.has("w_msa")) note(Network::swin, name.numbers[0], name.numbers[1]);
    if (name.has("pointwise_conv1")) note(Network::convnext, name.numbers[0], name.numbers[1]);
  }
}

std::int64_t LayerDepths::blocks_before(std::int64_t stage) const {
  std::int64_t count = 0;
  for (const auto& [number, blocks] : blocks_) count += number < stage ? blocks : 0;
  return count;
}

std::int64_t LayerDepths::last() const {
  if (network_ != Network::convnext) return blocks_before(std::numeric_limits<std::int64_t>::max());
  return blocks_.contains(2) && blocks_.at(2) > 9 ? 12 : 6;
}

std::optional<std::int64_t> LayerDepths::depth_of(std::string_view parameter,
                                                  std::int64_t last) const {
  const BackboneName name(parameter);
  for (const std::string_view early : {"cls_token", "mask_token", "pos_embed", "patch_embed"}) {
    if (name.part == early) return 0;
  }
  if (name.is("layers", 1)) return name.numbers[0] + 1;
  const bool is_downsampling = name.is("downsample_layers", 1);
  if (!is_downsampling && !name.is("stages", 1)) return std::nullopt;
  const std::int64_t stage = name.numbers[0];
  const std::int64_t block = is_downsampling || name.numbers.size() < 2 ? 0 : name.numbers[1];
  if (network_ == Network::swin)
    return name.has("downsample") ? blocks_before(stage + 1) : blocks_before(stage) + block + 1;
  if (stage == 0 && is_downsampling) return 0;
  if (stage > 2) return last;
  return stage < 2 ? stage + 1 : 3 + block / 3;
}

std::optional<std::int64_t> LayerDepths::stage_of(std::string_view parameter) {
  const BackboneName name(parameter);
  if (name.is("downsample_layers", 1)) return 0;
  return name.is("stages", 1) ? std::optional(name.numbers[0] + 1) : std::nullopt;
}

}  // namespace keel
