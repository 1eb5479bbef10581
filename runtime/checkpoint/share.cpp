#include "runtime/checkpoint/share.h"

#include "runtime/checkpoint/safetensors.h"

namespace keel {
namespace {

// The checkpoint without its tensors.
Json outline_of(const LoadedCheckpoint& loaded) {
  const Checkpoint& checkpoint = loaded.checkpoint;
  Json parts = Json::object();
  for (const auto& [name, state] : checkpoint.parts) {
    parts[name] = Json::array({state.values, state.version});
  }
  return Json::array({loaded.folder.string(), checkpoint.step, checkpoint.epoch, checkpoint.reason,
                      checkpoint.config, parts});
}

LoadedCheckpoint from_outline(const Json& outline) {
  LoadedCheckpoint loaded{outline[0].get<std::string>(),
                          {outline[1], outline[2], outline[3], outline[4]}};
  for (const auto& [name, part] : outline[5].items()) {
    loaded.checkpoint.parts[name] = {part[0], {}, part[1]};
  }
  return loaded;
}

}  // namespace

std::optional<LoadedCheckpoint> share_checkpoint(std::optional<LoadedCheckpoint> loaded, int source,
                                                 ProcessGroup& group) {
  if (group.size() == 1) return loaded;
  const bool sending = group.rank() == source;
  std::string bytes;
  if (sending && loaded) Json::to_cbor(outline_of(*loaded), bytes);
  group.broadcast(bytes, source);
  if (bytes.empty()) return std::nullopt;
  if (!sending) loaded = from_outline(Json::from_cbor(bytes));

  for (auto& [name, state] : loaded->checkpoint.parts) {
    bytes.clear();
    if (sending) write_safetensors(state.tensors, [&](std::string_view piece) { bytes += piece; });
    group.broadcast(bytes, source);
    if (!sending) state.tensors = parse_safetensors(bytes, name);
  }
  return loaded;
}

}  // namespace keel
