#include <algorithm>
#include <map>

#include "runtime/core/error.h"
#include "runtime/weights/pth_container.h"

namespace keel {
namespace {

constexpr std::string_view kMagicNumber = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

// The first three pickles are a magic number, a version and a description of the machine. The
// storages are little-endian on any machine.
std::string_view after_header(std::string_view bytes) {
  if (Pickle(bytes).root().text != kMagicNumber) {
    throw InputError(
        "this is a plain pickle, which torch.save did not write\n"
        "Turn its weights into a dict of tensors in Python, and save that with torch.save.");
  }
  const Pickle version(bytes);
  const Pickle machine(bytes);
  return bytes;
}

class LegacyPth final : public PthContainer {
 public:
  explicit LegacyPth(std::string_view bytes) : rest_(after_header(bytes)), pickle_(rest_) {
    // A storage's length counts elements, whose size only the references to it tell.
    std::map<std::string_view, std::size_t> element_sizes;
    for (const PickleValue& value : pickle_.values()) {
      if (!PthStorage::is_one(value)) continue;
      const PthStorage storage = PthStorage::read(value);
      element_sizes.emplace(storage.key, c10::elementSize(storage.type));
    }
    const Pickle keys(rest_);
    for (const PickleValue* key : keys.root().items) {
      const auto found = element_sizes.find(key->text);
      if (found == element_sizes.end()) {
        throw InputError("the file is damaged: it has a storage of no tensor");
      }
      storages_[key->text] = take_elements(rest_, take_integer(rest_), found->second);
    }
  }

  const PickleValue& root() const override { return pickle_.root(); }
  std::size_t size_of(std::string_view storage) override { return bytes_of(storage).size(); }

  void read(std::string_view storage, std::span<char> destination) override {
    std::ranges::copy(bytes_of(storage), destination.begin());
  }

 private:
  std::string_view bytes_of(std::string_view storage) const {
    const auto found = storages_.find(storage);
    if (found == storages_.end()) {
      throw InputError("the file is damaged: it lacks the storage {}", storage);
    }
    return found->second;
  }

  std::string_view rest_;
  Pickle pickle_;
  std::map<std::string_view, std::string_view> storages_;
};

}  // namespace

std::unique_ptr<PthContainer> open_legacy_pth(std::string_view bytes) {
  return std::make_unique<LegacyPth>(bytes);
}

}  // namespace keel
