#include "runtime/config/writer.h"

#include <algorithm>
#include <cmath>

#include <yaml-cpp/emitter.h>

#include "runtime/config/scalar.h"
#include "runtime/config/variables.h"
#include "runtime/core/secrets.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

// PyYAML takes a number for a float only if it has a decimal point.
std::string real_text(double value) {
  if (std::isinf(value)) return value > 0 ? ".inf" : "-.inf";
  std::string text = fmt::to_string(value);
  if (text.find('.') == std::string::npos) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

// Whether Keel or PyYAML, which also knows `yes`, `0x1f` and dates, could read the unquoted text as
// something other than a string.
bool needs_quotes(const std::string& text) {
  const std::string word = lower_case(text);
  if (word == "yes" || word == "no" || word == "on" || word == "off") return true;
  return !parse_scalar(text, {}).get_if<std::string>() ||
         text.find_first_of("0123456789+-.=<") == 0;
}

void emit_text(YAML::Emitter& out, const std::string& text) {
  if (needs_quotes(text) || printable(text) != text) out << YAML::DoubleQuoted;
  out << text;
}

bool is_flat(const Node& node) {
  const auto* list = node.get_if<Node::List>();
  if (!list) return !node.get_if<Node::Map>() || node.get_if<Node::Map>()->empty();
  return std::ranges::all_of(*list, is_flat);
}

void emit(YAML::Emitter& out, const Node& node, bool one_line) {
  const YAML::EMITTER_MANIP style = one_line || is_flat(node) ? YAML::Flow : YAML::Block;
  if (const auto* map = node.get_if<Node::Map>()) {
    out << style << YAML::BeginMap;
    for (const auto& [key, value] : *map) {
      emit_text(out << YAML::Key, key);
      emit(out << YAML::Value, value, one_line);
    }
    out << YAML::EndMap;
  } else if (const auto* list = node.get_if<Node::List>()) {
    out << style << YAML::BeginSeq;
    for (const Node& item : *list) emit(out, item, one_line);
    out << YAML::EndSeq;
  } else if (const auto* text = node.get_if<std::string>()) {
    emit_text(out, escape_variables(hide_secrets(*text)));
  } else if (const auto* real = node.get_if<double>()) {
    out << real_text(*real);
  } else if (const auto* integer = node.get_if<std::int64_t>()) {
    out << *integer;
  } else if (const auto* flag = node.get_if<bool>()) {
    out << *flag;
  } else {
    out << YAML::Null;
  }
}

std::string text_of(const Node& node, bool one_line) {
  YAML::Emitter out;
  out.SetNullFormat(YAML::LowerNull);
  emit(out, node, one_line);
  return {out.c_str(), out.size()};
}

}  // namespace

std::string to_yaml(const Node& node) { return text_of(node, false) + "\n"; }

std::string to_inline_yaml(const Node& node) { return text_of(node, true); }

Json as_json(const Node& node) {
  const auto convert = []<class T>(const T& value) {
    Json made;
    if constexpr (std::is_same_v<T, Node::List>) {
      made = Json::array();
      for (const Node& item : value) made.push_back(as_json(item));
    } else if constexpr (std::is_same_v<T, Node::Map>) {
      made = Json::object();
      for (const auto& [key, item] : value) made[key] = as_json(item);
    } else if constexpr (!std::is_same_v<T, std::monostate>) {
      made = value;
    }
    return made;
  };
  return std::visit(convert, node.value);
}

}  // namespace keel
