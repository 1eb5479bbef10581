#include "runtime/weights/weights.h"

#include <algorithm>

#include <ATen/ATen.h>

#include "runtime/core/text.h"
#include "runtime/weights/classifier_names.h"
#include "runtime/weights/hugging_face.h"
#include "runtime/weights/stored_classes.h"
#include "runtime/weights/weights_file.h"

namespace keel {
namespace {

TensorMap under_prefix(const TensorMap& tensors, std::string prefix) {
  if (!prefix.empty() && !prefix.ends_with('.')) prefix += '.';
  TensorMap result;
  for (const auto& [full_name, tensor] : tensors) {
    std::string_view name = full_name;
    // DistributedDataParallel and torch.compile add these to every name, in either order.
    for (const std::string_view added : {"module.", "_orig_mod.", "module."}) {
      if (name.starts_with(added) && (prefix.empty() || !name.starts_with(prefix))) {
        name.remove_prefix(added.size());
      }
    }
    if (name.starts_with(prefix)) result.emplace(name.substr(prefix.size()), tensor);
  }
  return result;
}

struct Comparison {
  std::vector<std::string> matched;
  std::vector<std::string> missing;
  std::vector<std::string> reshaped;
  std::vector<std::string> unused;
  /// The share of the target that is matched, counted in values and not in tensors.
  double share = 0;
  bool covers_most = false;
};

// Whether the shapes differ at most in the first axis, as a head's do when the number of classes
// changes.
bool differ_only_in_outputs(const at::Tensor& a, const at::Tensor& b) {
  return a.dim() > 0 && b.dim() > 0 && a.sizes().slice(1) == b.sizes().slice(1);
}

// Some files lack these, and no computation reads them.
bool is_never_read(std::string_view name) {
  return name.ends_with("num_batches_tracked") || name.ends_with("w_msa.relative_position_index");
}

Comparison compare(const TensorMap& target, const TensorMap& offered) {
  Comparison result;
  double total = 0;
  double matched = 0;
  double resized = 0;
  for (const auto& [name, tensor] : target) {
    const auto found = offered.find(name);
    if (found == offered.end() && is_never_read(name)) continue;
    const auto values = static_cast<double>(tensor.numel());
    total += values;
    if (found == offered.end()) {
      result.missing.push_back(name);
    } else if (found->second.sizes() != tensor.sizes()) {
      result.reshaped.push_back(
          fmt::format("{} ({} in the file, {} here)", name, found->second.sizes(), tensor.sizes()));
      if (differ_only_in_outputs(found->second, tensor)) resized += values;
    } else {
      result.matched.push_back(name);
      matched += values;
    }
  }
  result.share = total > 0 ? matched / total : 1;
  result.covers_most = result.share > 0 && 2 * matched >= total - resized;
  for (const auto& [name, tensor] : offered) {
    if (!target.contains(name)) result.unused.push_back(name);
  }
  return result;
}

std::string details(const Comparison& comparison) {
  std::string text;
  for (const auto& [title, names] : {std::pair{"Not in the file", &comparison.missing},
                                     std::pair{"Of another shape", &comparison.reshaped},
                                     std::pair{"Not used", &comparison.unused}}) {
    if (!names->empty()) text += fmt::format("\n{}: {}", title, abridged(*names, 4));
  }
  return text;
}

// The prefix of `outer`'s names under which `outer` covers at least half of `inner`, if there is
// one.
std::optional<std::string> covering_prefix(const TensorMap& outer, const TensorMap& inner) {
  std::map<std::string, std::size_t> votes;
  for (const auto& [name, tensor] : outer) {
    for (std::size_t start = 0; start != std::string::npos;) {
      if (inner.contains(name.substr(start))) ++votes[name.substr(0, start)];
      const auto dot = name.find('.', start);
      start = dot == std::string::npos ? dot : dot + 1;
    }
  }
  const auto best = std::ranges::max_element(votes, {}, [](const auto& v) { return v.second; });
  if (best == votes.end() || 2 * best->second < inner.size()) return std::nullopt;
  return best->first.substr(0, best->first.size() - 1);
}

std::string advice(const TensorMap& target, const TensorMap& file, const WeightSource& source) {
  if (const auto prefix = covering_prefix(file, target); prefix && *prefix != source.prefix) {
    if (prefix->empty()) return "\nThe names match without a prefix: remove `prefix`.";
    return fmt::format("\nThe names match under a prefix: use an init_cfg with `prefix: {}`.",
                       *prefix);
  }
  if (const auto part = covering_prefix(target, file); part && !part->empty()) {
    return fmt::format(
        "\nThe names match the model's under the prefix '{0}'. Load the file there instead:\n"
        "{0}: {{init_cfg: {{type: Pretrained, checkpoint: {1}}}}}",
        *part, source.path);
  }
  return "";
}

// The library spconv 2 stores a sparse kernel with its outputs first, and MMCV with them last.
void turn_sparse_kernels(const TensorMap& target, TensorMap& offered) {
  for (auto& [name, tensor] : offered) {
    const auto own = target.find(name);
    if (own == target.end() || tensor.dim() != 5 || own->second.sizes() == tensor.sizes()) continue;
    if (own->second.sizes() == tensor.movedim(0, 4).sizes()) tensor = tensor.movedim(0, 4);
  }
}

void resize_weights(const TensorMap& target, TensorMap& offered, const WeightUse& use) {
  for (auto& [name, stored] : offered) {
    const auto own = target.find(name);
    if (own == target.end() || own->second.sizes() == stored.sizes()) continue;
    for (const auto& [weight, resize] : use.fitting.resizable) {
      if (!weight.is_same(own->second)) continue;
      const at::Tensor resized = resize(stored);
      if (resized.sizes() != weight.sizes()) continue;
      use.log.info("Resized {} from {} to {}", name, stored.sizes(), resized.sizes());
      stored = resized;
    }
  }
}

struct Offer {
  TensorMap tensors;
  /// If another library's names were translated: what the backbone's names now start with.
  std::optional<std::string_view> backbone{};
};

// The file's tensors under their own names or, if that suits the target better, as the toolboxes
// name a classifier or its backbone.
Offer choose_names(const TensorMap& target, const TensorMap& file, const WeightSource& source) {
  const auto select = [&](const TensorMap& tensors, const std::string& prefix) {
    const TensorMap selected = under_prefix(tensors, prefix);
    return source.adapt ? source.adapt(selected) : selected;
  };
  const auto fit = [&](const Offer& offer) {
    return std::ranges::count_if(offer.tensors,
                                 [&](const auto& own) { return target.contains(own.first); });
  };
  Offer own{select(file, source.prefix)};
  const auto classifier = as_toolbox_classifier(under_prefix(file, ""));
  if (!classifier) return own;
  const bool is_whole = std::ranges::any_of(
      target, [](const auto& entry) { return entry.first.starts_with(kBackbonePrefix); });
  Offer translated = is_whole ? Offer{select(*classifier, ""), kBackbonePrefix}
                              : Offer{select(*classifier, std::string(kBackbonePrefix)), ""};
  const auto least = fit(own) + (HubModel::names_one(source.path) && fit(own) > 0 ? 0 : 1);
  return fit(translated) >= least ? translated : own;
}

// Whether `others` has no tensor of the stage that `name` is in, such as "layer4" or "stages.2".
bool lacks_stage(const TensorMap& others, const std::string& name) {
  const std::string stage = name.substr(0, name.find('.', name.find_first_of("0123456789")));
  const auto next = others.lower_bound(stage + '.');
  return !others.contains(stage) && (next == others.end() || !next->first.starts_with(stage + '.'));
}

// A backbone that is only partly another library's network would run, and be wrong. It may end
// early, normalise its outputs, and deform its convolutions.
void require_same_network(const TensorMap& target, const Offer& offer, Comparison differences,
                          const WeightSource& source) {
  const auto is_outside = [&](const std::string& name) {
    return !name.starts_with(*offer.backbone);
  };
  std::erase_if(differences.reshaped, is_outside);
  std::erase_if(differences.unused, [&](const std::string& name) {
    return is_outside(name) || is_never_read(name) || lacks_stage(target, name);
  });
  std::erase_if(differences.missing, [&](const std::string& name) {
    return is_outside(name) || name.find(".conv_offset.") != std::string::npos ||
           (target.at(name).dim() == 1 && lacks_stage(offer.tensors, name));
  });
  const std::string found = details(differences);
  if (found.empty()) return;
  throw InputError("{}: {} is not the network that the backbone's options describe{}", source.where,
                   source.path, found);
}

}  // namespace

Weights read_source(const WeightSource& source, Log& log) {
  try {
    return read_weights(source.path, log);
  } catch (const InputError& error) {
    throw InputError("{}: {}", source.where, error.what());
  }
}

std::vector<at::Tensor> load_weights(const TensorMap& target, const Weights& file,
                                     const WeightSource& source, const WeightUse& use) {
  Offer offer = choose_names(target, file.tensors, source);
  TensorMap& offered = offer.tensors;
  turn_sparse_kernels(target, offered);
  resize_weights(target, offered, use);
  match_class_rows(offered, target, file, source, use);
  const Comparison comparison = compare(target, offered);
  if (offer.backbone) require_same_network(target, offer, comparison, source);
  const std::size_t wanted =
      comparison.matched.size() + comparison.missing.size() + comparison.reshaped.size();
  const bool complete = comparison.matched.size() == wanted;
  const std::string summary =
      fmt::format("{} of {} tensors ({:.1f}% of the values)", comparison.matched.size(), wanted,
                  100 * comparison.share);
  if (use.match == Match::all ? !complete : !comparison.covers_most) {
    throw InputError("{}: {} matches only {}{}{}", source.where, source.path, summary,
                     details(comparison), advice(target, file.tensors, source));
  }
  const at::NoGradGuard no_grad;
  std::vector<at::Tensor> filled;
  for (const auto& [name, tensor] : target) {
    if (is_never_read(name)) filled.push_back(tensor);
  }
  for (const std::string& name : comparison.matched) {
    if (!is_finite(offered.at(name))) {
      throw InputError("{}: the tensor '{}' holds NaN or infinity", source.path, name);
    }
    filled.push_back(target.at(name).copy_(offered.at(name)));
  }
  if (complete) {
    use.log.info("Loaded {} from {}{}", summary, source.path, details(comparison));
  } else {
    use.log.warn("loaded {} from {}, and the rest keep their starting values{}", summary,
                 source.path, details(comparison));
  }
  return filled;
}

}  // namespace keel
