#include "runtime/config/options.h"

#include <algorithm>
#include <cmath>

#include "runtime/config/writer.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// Makes "[1.0, 0.05]" into "[1, 0.05]", since Python's configs write a whole number either way.
std::string without_zero_fractions(std::string yaml) {
  for (std::size_t at = 0; (at = yaml.find(".0", at + 1)) != std::string::npos;) {
    if (at + 2 == yaml.size() || std::string_view(",]}").find(yaml[at + 2]) != std::string::npos)
      yaml.erase(at, 2);
  }
  return yaml;
}

[[noreturn]] void fail_type(const Node& node, const std::string& path, std::string_view wanted,
                            std::string_view hint = "") {
  throw InputError("{}: {} must be {}, not {}{}", node.origin.text(), path, wanted, describe(node),
                   hint);
}

void check_bounds(const Node& node, const std::string& path, const Bounds& bounds, double value) {
  if (!std::isfinite(value)) fail_type(node, path, "finite");
  if (value > bounds.high) fail_type(node, path, fmt::format("at most {}", bounds.high));
  if (bounds.open_below ? value <= bounds.low : value < bounds.low) {
    fail_type(node, path,
              fmt::format("{} {}", bounds.open_below ? "above" : "at least", bounds.low));
  }
}

void add_once(std::vector<std::string>& names, std::string_view name) {
  if (std::ranges::count(names, name) == 0) names.emplace_back(name);
}

}  // namespace

struct Options::State {
  const Node::Map* entries;  // Null for an absent section.
  Origin origin;
  std::string path;
  std::string scope;
  std::shared_ptr<std::vector<std::string>> inapplicable;
  std::vector<std::string> asked{};
  Named<std::shared_ptr<State>> opened{};

  const Node* find(std::string_view key) const { return entries ? entries->find(key) : nullptr; }
  bool was_asked(std::string_view key) const { return std::ranges::count(asked, key) > 0; }
};

Options::Options(const Node& root)
    : state_(std::make_shared<State>(State{root.get_if<Node::Map>(), root.origin, "", "",
                                           std::make_shared<std::vector<std::string>>()})) {}

std::string Options::one_of(std::string_view key, const std::vector<std::string>& choices) const {
  std::string name = get_or(key, choices.front());
  if (std::ranges::count(choices, name) == 0) fail_choice(key, name, choices);
  return name;
}

Options Options::open(const Node& node, const std::string& path) const {
  if (!node.is_null() && !node.get_if<Node::Map>()) fail_type(node, path, "a mapping");
  std::shared_ptr<State>& child = state_->opened[path];
  if (!child) {
    child = std::make_shared<State>(
        State{node.get_if<Node::Map>(), node.origin, path, state_->scope, state_->inapplicable});
    // MMEngine marks any mapping that has a `type`, whether or not it is built by the registry.
    if (auto scope = Options(child).find<std::string>("_scope_")) child->scope = *std::move(scope);
  }
  return Options(child);
}

Options Options::section(std::string_view key) const {
  if (const Node* node = take(key)) return open(*node, path(key));
  return open({{}, state_->origin}, path(key));
}

Options Options::required_section(std::string_view key) const {
  if (!has(key)) fail_missing(key);
  return section(key);
}

std::vector<Options> Options::sections(std::string_view key) const {
  std::vector<Options> result;
  if (const Node* node = take(key)) {
    for (const Node& item : items_of(*node, path(key))) {
      result.push_back(open(item, fmt::format("{}.{}", path(key), result.size())));
    }
  }
  return result;
}

std::vector<Options> Options::one_or_many_sections(std::string_view key) const {
  const Node* node = take(key);
  return node && node->get_if<Node::Map>() ? std::vector{section(key)} : sections(key);
}

std::vector<std::vector<Options>> Options::section_lists(std::string_view key) const {
  std::vector<std::vector<Options>> lists;
  const Node* node = take(key);
  if (!node) return lists;
  for (const Node& entry : items_of(*node, path(key))) {
    const std::string place = fmt::format("{}.{}", path(key), lists.size());
    std::vector<Options>& list = lists.emplace_back();
    if (entry.get_if<Node::Map>()) {
      list.push_back(open(entry, place));
    } else if (!entry.is_null()) {
      for (const Node& item : items_of(entry, place)) {
        list.push_back(open(item, fmt::format("{}.{}", place, list.size())));
      }
    }
  }
  return lists;
}

const Node* Options::take(std::string_view key) const {
  add_once(state_->asked, key);
  const Node* node = state_->find(key);
  return node && !node->is_null() ? node : nullptr;
}

bool Options::is_set_to_null(std::string_view key) const { return !has(key) && state_->find(key); }

std::vector<std::string> Options::keys() const {
  return state_->entries ? state_->entries->names() : std::vector<std::string>{};
}

std::vector<std::string> Options::unread_keys() const {
  std::vector<std::string> unread = keys();
  std::erase_if(unread, [&](const std::string& key) { return state_->was_asked(key); });
  return unread;
}

void Options::inapplicable(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (has(key)) add_once(*state_->inapplicable, path(key));
  }
}

void Options::supports_only(std::string_view key, std::string_view value) const {
  const Node* node = take(key);
  if (!node ||
      without_zero_fractions(to_inline_yaml(*node)) == without_zero_fractions(std::string(value)))
    return;
  fail(key, fmt::format("is {:.80}, which Keel does not support\nRemove it, or set it to {}.",
                        to_inline_yaml(*node), value));
}

std::vector<std::string> Options::inapplicable_keys() const { return *state_->inapplicable; }

void Options::finish() const {
  if (const auto unread = unread_keys(); !unread.empty()) {
    const std::string& key = unread.front();
    std::vector<std::string> known = state_->asked;
    std::erase(known, "_scope_");
    throw InputError("{}: unknown key '{}' in {}\n{}", where(key), key,
                     path().empty() ? "the config" : path(), suggest(key, known));
  }
  for (const auto& [name, child] : state_->opened) Options(child).finish();
}

const Node::Map& Options::entries() const {
  static const Node::Map none;
  return state_->entries ? *state_->entries : none;
}

const std::string& Options::scope() const { return state_->scope; }

void Options::set_scope(std::string scope) const { state_->scope = std::move(scope); }

std::optional<std::uintmax_t> Options::find_bytes(std::string_view key) const {
  const Node* node = take(key);
  if (!node) return std::nullopt;
  const auto* text = node->get_if<std::string>();
  const auto bytes = text ? parse_bytes(*text) : std::nullopt;
  if (!bytes) fail(key, "must be a size with its unit, such as 500MiB or 24GB");
  return bytes;
}

std::string Options::where(std::string_view key) const {
  const Node* node = state_->find(key);
  return (node ? node->origin : state_->origin).text();
}

std::string Options::path(std::string_view key) const {
  return fmt::format("{}{}{}", state_->path, state_->path.empty() || key.empty() ? "" : ".", key);
}

void Options::fail(std::string_view key, std::string_view problem) const {
  throw InputError("{}: {} {}", where(key), path(key), problem);
}

void Options::fail_missing(std::string_view key) const {
  // A key that is yet to be read may be valid, so only a close one is blamed.
  if (const auto typo = nearest_name(key, unread_keys());
      typo && edit_distance(key, *typo) <= (key.size() > 4 ? 2U : 1U) && !path().empty()) {
    throw InputError("{}: unknown key '{}' in {}\nDid you mean '{}'?", where(*typo), *typo, path(),
                     key);
  }
  fail(key, "is missing");
}

void Options::fail_choice(std::string_view key, std::string_view name,
                          const std::vector<std::string>& choices) const {
  fail(key, fmt::format("cannot be '{}'\nChoose from: {}.", name, fmt::join(choices, ", ")));
}

void Options::convert(const Node& node, const std::string& path, const Bounds& /*bounds*/,
                      bool& out) {
  const auto* text = node.get_if<std::string>();
  const std::string word = lower_case(text ? *text : to_inline_yaml(node));
  out = word == "true" || word == "yes" || word == "on";
  if (!out && word != "false" && word != "no" && word != "off") {
    fail_type(node, path, "true or false");
  }
}

void Options::convert(const Node& node, const std::string& path, const Bounds& bounds,
                      double& out) {
  if (const auto* integer = node.get_if<std::int64_t>()) {
    out = static_cast<double>(*integer);
  } else if (const auto* real = node.get_if<double>()) {
    out = *real;
  } else {
    fail_type(node, path, "a number");
  }
  check_bounds(node, path, bounds, out);
}

void Options::convert(const Node& node, const std::string& path, const Bounds& bounds,
                      std::int64_t& out) {
  const auto* real = node.get_if<double>();
  if (const auto* integer = node.get_if<std::int64_t>()) {
    out = *integer;
  } else if (real && std::trunc(*real) == *real && std::abs(*real) < 0x1p53) {
    out = static_cast<std::int64_t>(*real);
  } else {
    fail_type(node, path, "a whole number");
  }
  check_bounds(node, path, bounds, static_cast<double>(out));
}

void Options::convert(const Node& node, const std::string& path, const Bounds& /*bounds*/,
                      std::string& out) {
  if (const auto* text = node.get_if<std::string>()) {
    out = *text;
  } else if (const auto* integer = node.get_if<std::int64_t>()) {
    out = std::to_string(*integer);  // Classes and folders are often named by number.
  } else {
    const bool scalar = !node.get_if<Node::List>() && !node.get_if<Node::Map>();
    fail_type(node, path, "text", scalar ? "\nPut it in quotes." : "");
  }
}

const Node::List& Options::items_of(const Node& node, const std::string& path) {
  if (const auto* list = node.get_if<Node::List>()) return *list;
  fail_type(node, path, "a list",
            fmt::format("\nFor a list of one, write [{:.80}].", to_inline_yaml(node)));
}

}  // namespace keel
