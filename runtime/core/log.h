#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include <spdlog/logger.h>

namespace keel {

/// A run's log: lines on the console and in a file, and on a terminal a status line below them.
/// Control characters in messages are escaped. It may be used from any thread.
class Log : public spdlog::logger {
 public:
  using Listener = std::function<void(spdlog::level::level_enum, std::string_view)>;

  /// A null `console` keeps the log off the screen. A `listener` gets the same messages, one at a
  /// time.
  explicit Log(std::FILE* console = nullptr, Listener listener = {});

  /// Appends to `path` from now on, starting with the lines logged so far.
  void copy_to_file(const std::filesystem::path& path);

  /// Records a line that the caller shows to the user by other means.
  void note_in_file(std::string_view message);

  bool on_terminal() const;
  /// Replaces the status line; an empty one removes it. Does nothing off a terminal.
  void show_status(const std::string& status);

 private:
  class Sink;
  std::shared_ptr<Sink> sink_;
};

}  // namespace keel
