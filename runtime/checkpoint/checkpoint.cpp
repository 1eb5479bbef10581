#include "runtime/checkpoint/checkpoint.h"

#include <ATen/ATen.h>

#include "runtime/checkpoint/safetensors.h"
#include "runtime/core/checksum.h"

namespace keel {
namespace {

constexpr const char* kManifest = "manifest.json";
constexpr const char* kConfig = "config.yaml";
constexpr std::uintmax_t kMaxManifest = 64 * kMebibyte;

std::string tensor_file(const std::string& part) { return part + ".safetensors"; }

// Lets `produce` write a file in pieces, and returns the file's entry in the manifest.
Json write_listed_file(const fs::path& path, const auto& produce) {
  OutputFile file(path);
  Checksum checksum;
  std::size_t size = 0;
  produce([&](std::string_view bytes) {
    file.write(bytes);
    checksum.add(bytes);
    size += bytes.size();
  });
  file.sync();
  return {{"bytes", size}, {"xxh3", checksum.text()}};
}

std::string read_listed_file(const fs::path& folder, const std::string& name, const Json& entry) {
  const fs::path path = folder / fs::path(name).filename();
  const auto expected = entry.at("bytes").get<std::uintmax_t>();
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) throw InputError("{}: cannot read: {}", path.string(), error.message());
  if (size != expected) {
    throw InputError("{}: has {} bytes, and should have {}", path.string(), size, expected);
  }
  std::string bytes = read_file(path, expected);
  if (Checksum().add(bytes).text() != entry.at("xxh3").get<std::string>()) {
    throw InputError("{}: its checksum is wrong, so it changed after it was saved", path.string());
  }
  return bytes;
}

// The manifest's own checksum is of its text with zeros in the checksum's place.
constexpr std::string_view kUnsealed = R"("manifest_xxh3": "0000000000000000")";
constexpr std::size_t kSealDigits = 16;
constexpr std::size_t kSealOffset = kUnsealed.size() - kSealDigits - 1;

std::string seal(Json manifest) {
  manifest["manifest_xxh3"] = std::string(kSealDigits, '0');
  std::string text = json_text(manifest, 2) + "\n";
  return text.replace(text.find(kUnsealed) + kSealOffset, kSealDigits, Checksum().add(text).text());
}

bool is_sealed(std::string text) {
  const auto key = text.find(kUnsealed.substr(0, kSealOffset));
  if (key == std::string::npos) return false;
  const std::string claimed = text.substr(key + kSealOffset, kSealDigits);
  text.replace(key + kSealOffset, kSealDigits, kSealDigits, '0');
  return Checksum().add(text).text() == claimed;
}

void write_files(const Checkpoint& checkpoint, const fs::path& folder) {
  Json manifest{{"format_version", Checkpoint::kFormatVersion},
                {"step", checkpoint.step},
                {"epoch", checkpoint.epoch},
                {"reason", checkpoint.reason},
                {"parts", Json::object()}};
  manifest["files"][kConfig] =
      write_listed_file(folder / kConfig, [&](const auto& write) { write(checkpoint.config); });
  for (const auto& [name, state] : checkpoint.parts) {
    manifest["parts"][name] = {{"version", state.version}, {"values", state.values}};
    if (state.tensors.empty()) continue;
    manifest["files"][tensor_file(name)] =
        write_listed_file(folder / tensor_file(name),
                          [&](const auto& write) { write_safetensors(state.tensors, write); });
  }
  write_listed_file(folder / kManifest, [&](const auto& write) { write(seal(manifest)); });
  sync_path(folder);
}

}  // namespace

const State& Checkpoint::part(const std::string& name, int version) const {
  const auto found = parts.find(name);
  if (found == parts.end()) throw InputError("the checkpoint has no '{}'", name);
  if (found->second.version > version) {
    throw NewerFormatError("the checkpoint's '{}' has version {}, and this Keel reads up to {}",
                           name, found->second.version, version);
  }
  return found->second;
}

void snapshot_tensors(Checkpoint& checkpoint) {
  for (auto& [name, state] : checkpoint.parts) {
    for (auto& [key, tensor] : state.tensors) {
      tensor = tensor.detach().to(at::kCPU, tensor.scalar_type(), false, /*copy=*/true);
    }
  }
}

void write_checkpoint(const Checkpoint& checkpoint, const fs::path& folder) {
  const fs::path partial = folder.string() + kPartialSuffix;
  try {
    fs::create_directories(partial);
    write_files(checkpoint, partial);
    fs::rename(partial, folder);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(partial, ignored);
    throw;
  }
  sync_path(folder.parent_path());
}

Json read_manifest(const fs::path& folder) {
  const std::string path = folder / kManifest;
  const std::string text = read_file(path, kMaxManifest);
  Json manifest = parse_json(text, path);
  const Json version = manifest.is_object() ? manifest.value("format_version", Json()) : Json();
  if (version.is_number_integer() && version > Checkpoint::kFormatVersion) {
    throw NewerFormatError("{}: has format version {}, and this Keel reads up to version {}", path,
                           json_text(version), Checkpoint::kFormatVersion);
  }
  if (!version.is_number_integer() || !is_sealed(text)) {
    throw InputError("{}: its checksum is wrong, so it changed after it was saved", path);
  }
  return manifest;
}

Checkpoint read_checkpoint(const fs::path& folder, const std::string& only_part) {
  const Json manifest = read_manifest(folder);
  try {
    const Json& files = manifest.at("files");
    Checkpoint checkpoint{manifest.at("step"), manifest.at("epoch"), manifest.at("reason"),
                          read_listed_file(folder, kConfig, files.at(kConfig))};
    for (const auto& [name, entry] : manifest.at("parts").items()) {
      State& state = checkpoint.parts[name] = {entry.at("values"), {}, entry.at("version")};
      const std::string file = tensor_file(name);
      if (!files.contains(file) || (!only_part.empty() && name != only_part)) continue;
      state.tensors =
          parse_safetensors(read_listed_file(folder, file, files[file]), (folder / file).string());
    }
    return checkpoint;
  } catch (const Json::exception& error) {
    throw InputError("{}: malformed: {}", (folder / kManifest).string(), error.what());
  }
}

}  // namespace keel
