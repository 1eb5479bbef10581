#include "runtime/config/helpers.h"

#include <algorithm>
#include <array>
#include <optional>

#include "runtime/config/diff.h"
#include "runtime/config/sections.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

using Paths = std::vector<std::string>;

// Short names get less slack: `conv_cfg` is a common helper, two edits from `env_cfg`.
bool is_near_miss(std::string_view key, std::string_view section) {
  return edit_distance(key, section) <= (section.size() > 8 ? 2U : 1U);
}

// Upstream's configs define these keys for its other tools, or by habit.
bool is_customary(std::string_view key) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"tta_model", "tta_pipeline", "test_pipeline", "val_pipeline", "eval_pipeline",
       "eval_dataloader", "ann_file_test", "data_root_test", "input_modality", "db_sampler",
       "img_norm_cfg", "bgr_std", "file_client_args", "vis_backends"});
  return std::ranges::count(kNames, key) > 0;
}

// The paths at and below `node` whose value is `value`, or is text that holds it.
void find_uses(const Node& node, const std::string& path, const Node& value, Paths& uses) {
  const auto* text = node.get_if<std::string>();
  const auto* part = value.get_if<std::string>();
  if (text && part
          ? text->find(*part) != std::string::npos
          : node.value.index() == value.value.index() && differences(node, value).empty()) {
    uses.push_back(path);
  } else if (const auto* map = node.get_if<Node::Map>()) {
    for (const auto& [key, item] : *map) {
      find_uses(item, fmt::format("{}.{}", path, key), value, uses);
    }
  } else if (const auto* list = node.get_if<Node::List>()) {
    for (std::size_t i = 0; i < list->size(); ++i) {
      find_uses((*list)[i], fmt::format("{}.{}", path, i), value, uses);
    }
  }
}

Paths uses_in_sections(const Schema& schema, const Node& root, const Node& value) {
  Paths uses;
  for (const auto& [key, section] : std::get<Node::Map>(root.value)) {
    if (!value.is_null() && schema.has_section(key)) find_uses(section, key, value, uses);
  }
  return uses;
}

std::string describe_spent(const Schema& schema, const Node& root, const std::string& name,
                           const Node* used_value, const Origin& origin) {
  const Paths uses = used_value ? uses_in_sections(schema, root, *used_value) : Paths{};
  return fmt::format(
      "{}: '{}' is a Python variable that the config has already used, so this would change "
      "nothing\nSet the keys that were given its value{}{}.",
      origin.text(), name, uses.empty() ? "" : ", which seem to be: ", abridged(uses));
}

std::string describe_unused(const Schema& schema, const std::string& path, const Node& value,
                            const Paths& references) {
  std::string advice = "Use it, or remove it.";
  if (const auto near = nearest_name(path, references)) {
    advice = fmt::format("Did you mean '{}'?", *near);
  } else if (const auto setting = schema.setting_meant_by(path)) {
    advice = fmt::format("The setting is {}.", *setting);
  }
  return fmt::format("{}: nothing reads '{}', so it has no effect\n{}", value.origin.text(), path,
                     advice);
}

// A config that a program wrote out has its variables filled in, so each variable's value also
// appears in a section, unless the variable was edited afterwards.
class WrittenOut {
 public:
  WrittenOut(const Schema& schema, const Node& root) : schema_(schema), root_(root) {
    for (const auto& [key, value] : std::get<Node::Map>(root.value)) {
      const bool is_large = value.get_if<Node::Map>() || value.get_if<Node::List>();
      is_certain_ =
          is_certain_ || (is_large && !schema.has_section(key) && is_in_effect(key, value));
    }
  }

  bool explains(const std::string& key, const Node& value) const {
    // The config's other variables may have been used in computations, and so left no trace.
    return is_in_effect(key, value) ||
           (is_certain_ && !schema_.setting_meant_by(key) && key != "data_root");
  }

 private:
  bool is_in_effect(const std::string& key, const Node& value) const {
    const auto setting = schema_.setting_meant_by(key);
    if (!setting) return appears(value);
    const Node* actual = root_.find(*setting);
    return actual && differences(*actual, value).empty();
  }

  // A mapping may have been used whole, or a value at a time.
  bool appears(const Node& value) const {
    if (!uses_in_sections(schema_, root_, value).empty()) return true;
    const auto* map = value.get_if<Node::Map>();
    return map && map->size() > 1 && std::ranges::all_of(*map, [&](const auto& entry) {
             return entry.second.is_null() || appears(entry.second);
           });
  }

  const Schema& schema_;
  const Node& root_;
  bool is_certain_ = false;
};

bool is_any_under(const Paths& paths, const std::string& parent) {
  return std::ranges::any_of(paths,
                             [&](const std::string& path) { return is_under(path, parent); });
}

// For a variable that is only partly referred to: adds a message for each unused part that the user
// wrote.
void find_unused_parts(const Schema& schema, const std::string& path, const Node& node,
                       const Paths& references, const Origin& file,
                       std::vector<std::string>& messages) {
  const auto holds_it = [&](const std::string& reference) { return is_under(path, reference); };
  if (std::ranges::any_of(references, holds_it)) return;
  if (!is_any_under(references, path)) {
    if (!node.origin.is_override() && !node.origin.is_in_same_file(file)) return;
    messages.push_back(describe_unused(schema, path, node, references));
  } else if (const auto* map = node.get_if<Node::Map>()) {
    for (const auto& [key, part] : *map) {
      find_unused_parts(schema, fmt::format("{}.{}", path, key), part, references, file, messages);
    }
  }
}

}  // namespace

bool Schema::has_section(std::string_view key) const {
  return is_section(key) || std::ranges::count(own_sections, key) > 0;
}

std::optional<std::string_view> Schema::setting_meant_by(std::string_view key) const {
  if (!own_sections.empty()) return std::nullopt;
  static const Named<std::vector<std::string_view>> settings{
      {"optim_wrapper.optimizer.lr", {"lr", "base_lr", "learning_rate"}},
      {"optim_wrapper.optimizer.weight_decay", {"weight_decay", "wd"}},
      {"optim_wrapper.optimizer.momentum", {"momentum"}},
      {"optim_wrapper.optimizer", {"optimizer"}},
      {"optim_wrapper.clip_grad", {"optimizer_config", "grad_clip", "clip_grad"}},
      {"param_scheduler", {"lr_config", "momentum_config", "scheduler", "lr_scheduler"}},
      {"train_cfg.max_epochs", {"epoch", "epochs", "max_epochs", "num_epochs", "total_epochs"}},
      {"train_cfg.max_iters", {"iters", "max_iter", "max_iters", "total_iters"}},
      {"train_cfg.val_interval", {"val_interval"}},
      {"train_cfg", {"runner", "workflow"}},
      {"train_dataloader.batch_size", {"batch", "batch_size", "samples_per_gpu"}},
      {"train_dataloader.num_workers", {"workers", "num_workers", "workers_per_gpu"}},
      {"train_dataloader", {"data"}},
      {"val_evaluator", {"evaluation"}},
      {"default_hooks.checkpoint", {"checkpoint_config"}},
      {"default_hooks.logger", {"log_config"}},
      {"randomness.seed", {"seed"}},
      {"runtime.device", {"device"}},
      {"runtime.precision", {"amp", "fp16", "precision"}},
      {"resume", {"resume_from", "auto_resume"}}};
  for (const auto& [setting, names] : settings) {
    if (std::ranges::count(names, key) > 0) return setting;
  }
  return std::nullopt;
}

void HelperVariables::note_file(const Node& inherited, const Node& result,
                                const std::set<std::string>& used) {
  has_bases_ = has_bases_ || !inherited.is_null();
  for (const auto& [key, value] : std::get<Node::Map>(result.value)) {
    if (used.contains(key)) {
      used_.insert(key);
      spent_.erase(key);
    } else if (const Node* before = inherited.child(key);
               before && used_.contains(key) && !differences(*before, value).empty()) {
      used_.erase(key);
      spent_[key] = *before;
    }
  }
  std::erase_if(referred_to_, [&](const std::string& path) {
    const Node* before = inherited.find(path);
    const Node* after = result.find(path);
    return before && after && !differences(*before, *after).empty();
  });
  referred_to_.merge(variable_paths(result));
}

void HelperVariables::check(const Node& written, const Expansion& expansion,
                            const std::vector<Override>& overrides) const {
  std::vector<std::string> meant = section_names();
  meant.emplace_back("_base_");
  std::ranges::copy(schema_.own_sections, std::back_inserter(meant));
  for (const auto& [key, value] : std::get<Node::Map>(expansion.root.value)) {
    if (schema_.has_section(key) || expansion.referenced.contains(key)) continue;
    const auto setting = std::ranges::find_if(
        overrides, [&name = key](const Override& own) { return is_under(own.path, name); });
    if (used_.contains(key) || spent_.contains(key)) {
      if (setting == overrides.end()) continue;
      throw InputError(
          "{}", describe_spent(schema_, written, key, written.child(key), setting->value.origin));
    }
    if (const auto section = nearest_name(key, meant);
        section && is_near_miss(key, *section) && !is_customary(key)) {
      throw InputError(
          "{}: unknown section '{}'\nDid you mean '{}'? If it is a helper variable, rename it.",
          value.origin.text(), key, *section);
    }
    if (setting == overrides.end()) continue;
    meant.insert(meant.begin(), expansion.referenced.begin(), expansion.referenced.end());
    throw InputError("{}: '{}' is not a section, and the config does not use ${{{}}}\n{}",
                     value.origin.text(), key, key, suggest(key, meant));
  }
}

std::vector<std::string> HelperVariables::find_idle(const Expansion& expansion,
                                                    const Origin& file) const {
  const Node& root = expansion.root;
  std::optional<WrittenOut> written_out;
  Paths references;
  std::ranges::set_union(expansion.paths, referred_to_, std::back_inserter(references));
  if (!has_bases_ && used_.empty() && references.empty()) written_out.emplace(schema_, root);

  std::vector<std::string> messages;
  for (const auto& [key, value] : std::get<Node::Map>(root.value)) {
    const auto is_in = [&origin = value.origin](const Origin& other) {
      return origin.is_in_same_file(other);
    };
    if (schema_.has_section(key) || used_.contains(key) || std::ranges::any_of(excused_, is_in))
      continue;
    if (is_any_under(references, key)) {
      find_unused_parts(schema_, key, value, references, file, messages);
    } else if (const Node* used_value = spent_.find(key)) {
      messages.push_back(describe_spent(schema_, root, key, used_value, value.origin));
    } else {
      // A base may offer variables that this config has no need of.
      const bool is_offered = !is_in(file) && !schema_.setting_meant_by(key);
      if (value.is_null() || is_offered || is_customary(key) || key.starts_with('_')) continue;
      if (written_out && written_out->explains(key, value)) continue;
      messages.push_back(describe_unused(schema_, key, value, references));
    }
  }
  return messages;
}

}  // namespace keel
