// Helper variables are the top-level keys that are not sections. A variable that has no effect is
// nearly always a setting in the wrong place, but in upstream's configs and in generated configs
// some are harmless.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/config/overrides.h"
#include "runtime/config/variables.h"

namespace keel {

/// Which top-level keys of a config are settings.
struct Schema {
  /// A dialect's sections, which count besides today's.
  std::vector<std::string> own_sections{};

  bool has_section(std::string_view key) const;
  /// The path of the setting that people mean by a helper variable's name, in today's schema.
  std::optional<std::string_view> setting_meant_by(std::string_view key) const;
};

/// What loading a config has seen of its helper variables.
class HelperVariables {
 public:
  /// Records one file, after its bases. `inherited` is the tree that the bases gave, `result` is
  /// the tree after the file, and `used` are the keys that the file computed with or aliased.
  void note_file(const Node& inherited, const Node& result, const std::set<std::string>& used);
  /// The file belongs to a toolbox, so the user is not the one to mend it.
  void excuse_file(const Origin& file) { excused_.push_back(file); }
  /// The config will be translated from a dialect that has these sections.
  void add_sections(std::vector<std::string> names) { schema_.own_sections = std::move(names); }

  /// Throws InputError for an override that changes nothing, and for a misspelt section. `written`
  /// is the config before the overrides.
  void check(const Node& written, const Expansion& expansion,
             const std::vector<Override>& overrides) const;

  /// A message for each variable that seems meant to change the run, and does not. `file` is the
  /// config that the user named.
  std::vector<std::string> find_idle(const Expansion& expansion, const Origin& file) const;

 private:
  /// The variables whose present values some file has used.
  std::set<std::string> used_;
  /// The variables that were set again after a file had used them, with the values that it used.
  Node::Map spent_;
  /// The `${paths}` that stood for their present values in some file, though a later file or an
  /// override may have replaced the settings that held them.
  std::set<std::string> referred_to_;
  std::vector<Origin> excused_;
  Schema schema_;
  bool has_bases_ = false;
};

}  // namespace keel
