// A TFRecord file of tensorflow.Event messages. The dozen fields in use are encoded here, which
// spares every build Protocol Buffers and its clashes with LibTorch's own copy.

#include "runtime/report/event_file.h"

#include <bit>
#include <chrono>

#include <absl/crc/crc32c.h>
#include <unistd.h>

namespace keel {
namespace {

static_assert(std::endian::native == std::endian::little);

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class T>
std::string raw_bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// CRC-32C, rotated and offset.
std::string masked_checksum(std::string_view bytes) {
  const auto crc = static_cast<std::uint32_t>(absl::ComputeCrc32c({bytes.data(), bytes.size()}));
  return raw_bytes(std::rotr(crc, 15) + 0xa282ead8U);
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

std::string integer_field(unsigned number, std::uint64_t value) {
  return varint(number << 3U) + varint(value);
}

template <std::floating_point T>
std::string real_field(unsigned number, T value) {
  return varint(number << 3U | (sizeof value == 8 ? 1U : 5U)) + raw_bytes(value);
}

// Text, bytes or a nested message.
std::string sized_field(unsigned number, std::string_view bytes) {
  return (varint(number << 3U | 2U) + varint(bytes.size())).append(bytes);
}

enum EventField : std::uint8_t {
  kWallTime = 1,
  kStep = 2,
  kVersion = 3,
  kSummary = 5,
  kSessionLog = 7
};
enum ValueField : std::uint8_t { kTag = 1, kSimpleValue = 2, kImageValue = 4 };
enum ImageField : std::uint8_t { kImageHeight = 1, kImageWidth = 2, kEncodedImage = 4 };

std::string summary_value(std::string_view tag, const std::string& value) {
  return sized_field(1, sized_field(kTag, tag) + value);
}

std::uint32_t big_endian_at(std::string_view bytes, std::size_t place) {
  std::uint32_t value = 0;
  for (const unsigned char byte : bytes.substr(place, 4)) value = value << 8U | byte;
  return value;
}

// TensorBoard reads a folder's files in the order of their names.
fs::path new_event_path(const fs::path& folder) {
  fs::create_directories(folder);
  return folder / fmt::format("events.out.tfevents.{:.6f}.{}", wall_time(), getpid());
}

}  // namespace

EventFile::EventFile(const fs::path& folder) : file_(new_event_path(folder)) {
  write(0, sized_field(kVersion, "brain.Event:2"));
}

void EventFile::start_at(std::int64_t step) {
  write(step, sized_field(kSessionLog, integer_field(1, 1)));  // Its status is START.
}

void EventFile::add_scalars(std::string_view phase, std::int64_t step, const Scalars& values) {
  std::string summary;
  for (const auto& [name, value] : values) {
    summary += summary_value(fmt::format("{}/{}", phase, name),
                             real_field(kSimpleValue, static_cast<float>(value)));
  }
  write(step, sized_field(kSummary, summary));
}

void EventFile::add_image(std::string_view tag, std::int64_t step, std::string_view png) {
  const std::string image = integer_field(kImageHeight, big_endian_at(png, 20)) +
                            integer_field(kImageWidth, big_endian_at(png, 16)) +
                            sized_field(kEncodedImage, png);
  write(step, sized_field(kSummary, summary_value(tag, sized_field(kImageValue, image))));
}

void EventFile::write(std::int64_t step, std::string_view content) {
  const std::string event =
      (real_field(kWallTime, wall_time()) + integer_field(kStep, step)).append(content);
  const std::string length = raw_bytes<std::uint64_t>(event.size());
  file_.write(length + masked_checksum(length) + event + masked_checksum(event));
}

}  // namespace keel
