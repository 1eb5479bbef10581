#include "runtime/config/yaml_reader.h"

#include <map>
#include <sstream>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "runtime/config/scalar.h"
#include "runtime/config/tree_builder.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

constexpr std::string_view kTagPrefix = "tag:yaml.org,2002:";

// Gives a mapping the entries of its `<<` key that it does not set itself.
void apply_merge_key(Node::Map& map) {
  const Node* merge = map.find("<<");
  if (!merge) return;
  const auto* several = merge->get_if<Node::List>();
  const Node::List sources = several ? *several : Node::List{*merge};
  map.erase("<<");
  for (const Node& source : sources) {
    const auto* entries = source.get_if<Node::Map>();
    if (!entries) {
      throw InputError("{}: '<<' merges mappings, not {}", source.origin.text(), describe(source));
    }
    for (const auto& [key, value] : *entries) {
      if (!map.contains(key)) map[key] = value;
    }
  }
}

class YamlHandler final : public YAML::EventHandler {
 public:
  explicit YamlHandler(Origin source) : source_(std::move(source)) {}
  Node finish() && { return std::move(tree_).finish(); }
  const std::set<std::string>& aliased_keys() const { return aliased_keys_; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({{}, origin(mark)}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto target = anchors_.find(anchor);
    if (target == anchors_.end()) {
      throw InputError("{}: an alias refers to a value that contains it", origin(mark).text());
    }
    aliased_keys_.insert(target->second.top_key);
    tree_.add_value({target->second.node.value, origin(mark)});
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const std::string_view kind = check_tag(mark, tag);
    if (tree_.expects_key()) {
      if (open_anchors_.size() == 1) top_key_ = text;
      tree_.add_key(text, origin(mark));
    } else if (kind == "!" || kind == "str") {
      add({text, origin(mark)}, anchor);
    } else {
      add(parse_scalar(text, origin(mark)), anchor);
    }
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    check_tag(mark, tag);
    open({Node::List{}, origin(mark)}, anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    check_tag(mark, tag);
    open({Node::Map{}, origin(mark)}, anchor);
  }

  void OnSequenceEnd() override { close(); }

  void OnMapEnd() override {
    apply_merge_key(std::get<Node::Map>(tree_.innermost().value));
    close();
  }

 private:
  Origin origin(const YAML::Mark& mark) const { return source_.at_line(mark.line + 1); }

  // Returns the tag without its prefix: "?" for none, "!" for quoted text.
  std::string_view check_tag(const YAML::Mark& mark, std::string_view tag) const {
    if (tag.starts_with(kTagPrefix)) tag.remove_prefix(kTagPrefix.size());
    for (const char* known :
         {"", "?", "!", "str", "int", "float", "bool", "null", "seq", "map", "python/tuple"}) {
      if (tag == known) return tag;
    }
    throw InputError(
        "{}: the tag '{}' is not supported\nA config is data: Keel runs no code from it.",
        origin(mark).text(), tag);
  }

  void remember(const Node& value, YAML::anchor_t anchor) {
    if (anchor == YAML::NullAnchor) return;
    anchor_budget_.charge(value, 0, value.origin);
    anchors_[anchor] = {value, top_key_};
  }

  void add(Node value, YAML::anchor_t anchor) {
    remember(value, anchor);
    tree_.add_value(std::move(value));
  }

  void open(Node container, YAML::anchor_t anchor) {
    tree_.open(std::move(container));
    open_anchors_.push_back(anchor);
  }

  void close() {
    remember(tree_.innermost(), open_anchors_.back());
    open_anchors_.pop_back();
    tree_.close();
  }

  struct Anchor {
    Node node;
    std::string top_key;
  };

  Origin source_;
  TreeBuilder tree_;
  std::string top_key_;
  std::set<std::string> aliased_keys_;
  std::map<YAML::anchor_t, Anchor> anchors_;
  std::vector<YAML::anchor_t> open_anchors_;
  SizeBudget anchor_budget_;
};

std::string_view hint_for(const std::string& text, int line_index) {
  const auto lines = split(text, '\n');
  if (line_index < 0 || std::cmp_greater_equal(line_index, lines.size())) return "";
  const std::string_view line = lines[line_index];
  if (line.find('\t') != std::string_view::npos) return "\nYAML is indented by spaces, not tabs.";
  if (line.find("${") == std::string_view::npos) return "";
  return "\nInside [...] or {...}, a variable needs quotes: \"${name}\".";
}

}  // namespace

Node parse_yaml_config(const std::string& text, const Origin& source) {
  std::set<std::string> aliased;
  return parse_yaml_config(text, source, aliased);
}

Node parse_yaml_config(const std::string& text, const Origin& source,
                       std::set<std::string>& aliased) {
  std::istringstream stream(text);
  try {
    YAML::Parser parser(stream);
    YamlHandler handler(source);
    parser.HandleNextDocument(handler);
    YamlHandler surplus(source);
    parser.HandleNextDocument(surplus);
    if (const Node second = std::move(surplus).finish(); !second.is_null()) {
      throw InputError("{}: a second YAML document starts here, and a config is one document",
                       second.origin.text());
    }
    aliased.insert(handler.aliased_keys().begin(), handler.aliased_keys().end());
    return std::move(handler).finish();
  } catch (const YAML::Exception& error) {
    throw InputError("{}: not valid YAML: {}{}", source.at_line(error.mark.line + 1).text(),
                     error.msg, hint_for(text, error.mark.line));
  }
}

}  // namespace keel
