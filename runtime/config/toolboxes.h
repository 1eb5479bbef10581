#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/config/node.h"

namespace keel {

inline constexpr std::string_view kShippedPrefix = "keel::";

/// The file that `keel::NAME` stands for, among the configs that were installed with this library.
/// Nothing for any other `name`. `where` is for the InputError if there is no such file.
std::optional<std::filesystem::path> find_shipped(const std::string& name,
                                                  const std::string& where);

/// The file that the base `toolbox::name`, written at `where`, stands for. It is looked for along
/// KEEL_CONFIG_PATH, whose entries have colons between. Each is either a folder that holds Python
/// packages, such as site-packages or a toolbox's repository, or `toolbox=FOLDER` for its configs.
std::filesystem::path find_in_toolbox(const std::string& toolbox, const std::string& name,
                                      const std::string& where);

/// The file of a base that `child` imports at `where`. A module such as "..models.net" is relative
/// to `child`, and one such as "mmdet.configs.models.net" is looked for along KEEL_CONFIG_PATH.
std::filesystem::path find_module(const std::string& module, const std::filesystem::path& child,
                                  const std::string& where);

/// Gives each outermost mapping that has a `type` the `_scope_`, unless it has one, as MMEngine
/// does to such a base.
void mark_scope(Node& node, const std::string& toolbox);

}  // namespace keel
