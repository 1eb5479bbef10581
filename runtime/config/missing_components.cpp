#include "runtime/config/missing_components.h"

#include <map>
#include <set>

#include "runtime/config/lookup.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

constexpr std::size_t kMostListed = 100;

const std::string* text_at(const Node& node, std::string_view key) {
  const Node* value = node.child(key);
  return value ? value->get_if<std::string>() : nullptr;
}

// A kind's last word: "head" for "dense head".
std::string_view noun_of(std::string_view kind) { return kind.substr(kind.rfind(' ') + 1); }

class ComponentSearch {
 public:
  explicit ComponentSearch(const Registry& registry) : registry_(registry) {
    for (const Registry::Entry& entry : registry.entries()) {
      kinds_[noun_of(entry.kind)].insert(entry.kind);
    }
  }

  // `noun` is empty if `node` is not in a slot.
  void visit(const Node& node, const std::string& path, std::string_view noun, std::string scope) {
    if (const auto* list = node.get_if<Node::List>()) {
      for (std::size_t i = 0; i < list->size(); ++i) {
        visit((*list)[i], fmt::format("{}.{}", path, i), noun, scope);
      }
    } else if (const auto* map = node.get_if<Node::Map>()) {
      if (const std::string* own = text_at(node, "_scope_")) scope = *own;
      if (!noun.empty() && text_at(node, "type")) scope = check(map->at("type"), path, noun, scope);
      for (const auto& [key, value] : *map) {
        visit(value, fmt::format("{}.{}", path, key), noun_in(key), scope);
      }
    }
  }

  const Named<std::string>& missing() const { return missing_; }

 private:
  std::string_view noun_in(std::string_view key) const {
    if (key == "pipeline") key = "transforms";
    if (key.ends_with("_cfg")) return {};  // Upstream's mark for settings.
    for (const std::string_view word : split(key, '_')) {
      auto found = kinds_.find(word);
      if (found == kinds_.end() && word.ends_with('s')) {
        found = kinds_.find(word.substr(0, word.size() - 1));
      }
      if (found != kinds_.end()) return found->first;
    }
    return {};
  }

  // Returns the scope of the component's parts.
  std::string check(const Node& name, const std::string& path, std::string_view noun,
                    const std::string& scope) {
    const auto& type = std::get<std::string>(name.value);

    std::vector<std::string> names;
    std::string advice;
    for (const std::string_view kind : kinds_[noun]) {
      const Lookup found = look_up(registry_, kind, type, scope);
      if (found.entry) return found.scope;
      names.insert(names.end(), found.names.begin(), found.names.end());
      if (found.elsewhere.empty()) continue;
      if (found.scope.empty()) return scope;  // Several toolboxes have it, and building will tell.
      advice = fmt::format(". It is not in the scope '{}', but there is {}.", found.scope,
                           fmt::join(found.elsewhere, " or "));
    }
    if (missing_.contains(type) || missing_.size() == kMostListed) return scope;
    // Many of upstream's names are alike, so only a very close one is taken for a misspelling.
    if (const auto nearest = nearest_name(unscoped(type), names);
        advice.empty() && nearest && edit_distance(unscoped(type), *nearest) <= 2) {
      advice = fmt::format(". Did you mean '{}'?", *nearest);
    }
    missing_[type] =
        fmt::format("{}: the {} '{}' in {}{}", name.origin.text(), noun, type, path, advice);
    return scope;
  }

  const Registry& registry_;
  std::map<std::string_view, std::set<std::string_view>> kinds_;  // By their nouns.
  Named<std::string> missing_;  // A line for the first use of each type.
};

// The scope at `path`: the innermost `_scope_` on the way there, or else `default_scope`.
std::string scope_at(const Node& config, std::string_view path) {
  const std::string* scope = text_at(config, "default_scope");
  const Node* node = &config;
  for (const std::string_view key : split(path, '.')) {
    node = node->child(key);
    if (const std::string* own = text_at(*node, "_scope_")) scope = own;
  }
  return scope ? *scope : "";
}

}  // namespace

void require_components(const Node& config, const std::vector<Slot>& slots,
                        const Registry& registry) {
  ComponentSearch search(registry);
  for (const auto& [path, kind] : slots) {
    const Node* node = config.find(path);
    if (node) search.visit(*node, path, noun_of(kind), scope_at(config, path));
  }
  const Named<std::string>& missing = search.missing();
  if (missing.empty()) return;

  std::string lines;
  for (const auto& [type, line] : missing) lines += "\n" + line;
  const Node* imports = config.child("custom_imports");
  throw InputError(
      "{}: Keel lacks {}{} of the components that this config names{}\n"
      "`trainer list` shows those that it has.{}",
      config.origin.text(), missing.size() == kMostListed ? "at least " : "", missing.size(), lines,
      imports && !imports->is_null() ? " Keel runs no Python, so custom_imports adds none." : "");
}

}  // namespace keel
