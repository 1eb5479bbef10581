#include "runtime/core/log.h"

#include <cstdlib>
#include <mutex>
#include <optional>

#include <sys/ioctl.h>
#include <unistd.h>

#include <spdlog/sinks/base_sink.h>

#include "runtime/core/error.h"
#include "runtime/core/files.h"
#include "runtime/core/text.h"

namespace keel {
namespace {

constexpr std::size_t kMaxBacklog = 1U << 16U;

bool is_capable_terminal(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return stream && isatty(fileno(stream)) && !(kind && std::string_view(kind) == "dumb");
}

std::string fit_to_terminal(const std::string& line, std::FILE* stream) {
  winsize size{};
  if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0 || size.ws_col == 0) size.ws_col = 80;
  unsigned short columns = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const bool starts_character = (static_cast<unsigned char>(line[i]) & 0xc0U) != 0x80;
    if (starts_character && ++columns == size.ws_col) return line.substr(0, i);
  }
  return line;
}

}  // namespace

class Log::Sink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  Sink(std::FILE* console, Listener listener)
      : console_(console),
        listener_(std::move(listener)),
        terminal_(is_capable_terminal(console)) {}
  ~Sink() override { show_status(""); }

  bool terminal() const { return terminal_; }

  void open(const fs::path& path) {
    const std::scoped_lock lock(mutex_);
    file_.emplace(path, OutputFile::Mode::append);
    write_file(std::exchange(backlog_, {}));
  }

  void note_in_file(std::string_view message) {
    const std::scoped_lock lock(mutex_);
    write_file(line({"", spdlog::level::info, message}));
  }

  void show_status(const std::string& status) {
    if (!terminal_) return;
    const std::scoped_lock lock(mutex_);
    status_ = fit_to_terminal(printable(status), console_);
    write_console("");
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string text = line(message);
    write_console(text);
    write_file(text);
    if (listener_)
      listener_(message.level, printable_message({message.payload.data(), message.payload.size()}));
  }

  void flush_() override {}

  std::string line(spdlog::details::log_msg message) {
    std::string text = printable_message({message.payload.data(), message.payload.size()});
    if (message.level >= spdlog::level::warn) {
      text = fmt::format("{}: {}", spdlog::level::to_string_view(message.level), text);
    }
    message.payload = text;
    spdlog::memory_buf_t buffer;
    formatter_->format(message, buffer);
    return {buffer.data(), buffer.size()};
  }

  void write_console(const std::string& lines) {
    if (!console_) return;
    const std::string text = terminal_ ? "\r\x1b[K" + lines + status_ : lines;
    std::fwrite(text.data(), 1, text.size(), console_);
    std::fflush(console_);
  }

  // A log that cannot be written must not end the run.
  void write_file(const std::string& lines) {
    if (!file_) {
      if (backlog_.size() < kMaxBacklog) backlog_ += lines;
      return;
    }
    try {
      file_->write(lines);
    } catch (const ResourceError& error) {
      if (std::exchange(file_failed_, true)) return;
      write_console(line({"", spdlog::level::warn, error.what()}));
    }
  }

  std::FILE* console_;
  Listener listener_;
  bool terminal_;
  std::string status_;
  std::optional<OutputFile> file_;
  std::string backlog_;
  bool file_failed_ = false;
};

Log::Log(std::FILE* console, Listener listener)
    : spdlog::logger("keel"), sink_(std::make_shared<Sink>(console, std::move(listener))) {
  sinks().push_back(sink_);
  set_pattern("%m/%d %H:%M:%S  %v");
}

void Log::copy_to_file(const fs::path& path) { sink_->open(path); }

void Log::note_in_file(std::string_view message) { sink_->note_in_file(message); }

bool Log::on_terminal() const { return sink_->terminal(); }

void Log::show_status(const std::string& status) { sink_->show_status(status); }

}  // namespace keel
