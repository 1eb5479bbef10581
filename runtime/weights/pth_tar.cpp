#include <algorithm>
#include <map>

#include <archive.h>
#include <archive_entry.h>

#include "runtime/core/text.h"
#include "runtime/weights/pth_container.h"

namespace keel {
namespace {

// A view of one file in a tar archive, which stores its files whole.
std::string_view member(std::string_view bytes, std::string_view wanted) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> tar(archive_read_new(),
                                                                   archive_read_free);
  archive_read_support_format_tar(tar.get());
  int status = archive_read_open_memory(tar.get(), bytes.data(), bytes.size());
  for (archive_entry* entry = nullptr; status == ARCHIVE_OK || status == ARCHIVE_WARN;) {
    if (const char* name = entry ? archive_entry_pathname(entry) : nullptr;
        name && name == wanted) {
      take_elements(bytes, archive_filter_bytes(tar.get(), 0), 1);
      return take_elements(bytes, archive_entry_size(entry), 1);
    }
    status = archive_read_next_header(tar.get(), &entry);
  }
  if (status != ARCHIVE_EOF) throw InputError("the file is cut short or damaged");
  throw InputError(
      "this tar archive was not written by torch.save\nIf the weights are in it, unpack it.");
}

std::int64_t take_extent(std::string_view& bytes) { return checked_extent(take_integer(bytes)); }

// Storages and tensors each have a member of their own, and refer to one another by numbers.
class TarPth final : public PthContainer {
 public:
  explicit TarPth(std::string_view bytes) : pickled_(member(bytes, "pickle")), pickle_(pickled_) {
    read_storages(member(bytes, "storages"));
    read_tensors(member(bytes, "tensors"));
  }

  const PickleValue& root() const override { return pickle_.root(); }
  std::size_t size_of(std::string_view storage) override { return bytes_of(storage).size(); }

  void read(std::string_view storage, std::span<char> destination) override {
    std::ranges::copy(bytes_of(storage), destination.begin());
  }

  const PthView* tensor_of(const PickleValue& value) const override {
    const std::string_view digits = value.arguments->text;
    if (value.kind != PickleValue::Kind::persistent || digits.size() > kMaxPthName) return nullptr;
    const auto found = tensors_.find(parse_number<std::int64_t>(digits).value_or(-1));
    return found == tensors_.end() ? nullptr : &found->second;
  }

 private:
  // Each storage is (number, device, class), a length and the values. Then come views of them, each
  // as (number, storage, offset, size).
  void read_storages(std::string_view rest) {
    for (auto left = Pickle(rest).root().integer; left > 0; --left) {
      const Pickle description(rest);
      const std::int64_t number = description.root()[0].integer;
      const c10::ScalarType type = PthStorage::type_of(description.root()[2].text);
      const auto values = take_elements(rest, take_integer(rest), c10::elementSize(type));
      const std::string& key = values_.emplace(std::to_string(number), values).first->first;
      storages_[number] = {key, type, 0};
    }
    const Pickle views(rest);
    for (const PickleValue* view : views.root().items) {
      const PthStorage& whole = storage((*view)[1]);
      storages_[(*view)[0].integer] = {whole.key, whole.type, read_extent((*view)[2])};
    }
  }

  // Each tensor is (number, storage, class), the count of dimensions, the shape, the strides and
  // the offset.
  void read_tensors(std::string_view rest) {
    for (auto left = Pickle(rest).root().integer; left > 0; --left) {
      const Pickle description(rest);
      PthView view{storage(description.root()[1])};
      const auto dimensions = static_cast<std::uint32_t>(take_integer(rest));  // The rest is junk.
      check_dimensions(dimensions);
      for (std::uint32_t i = 0; i < dimensions; ++i) view.shape.push_back(take_extent(rest));
      for (std::uint32_t i = 0; i < dimensions; ++i) view.strides.push_back(take_extent(rest));
      view.offset = take_extent(rest);
      tensors_[description.root()[0].integer] = std::move(view);
    }
  }

  const PthStorage& storage(const PickleValue& number) const {
    const auto found = storages_.find(number.integer);
    if (found == storages_.end()) throw InputError("the file is damaged: a tensor has no storage");
    return found->second;
  }

  std::string_view bytes_of(std::string_view key) const {
    const auto found = values_.find(key);
    if (found == values_.end()) throw InputError("the file is damaged: a tensor has no storage");
    return found->second;
  }

  std::string_view pickled_;
  Pickle pickle_;
  std::map<std::string, std::string_view, std::less<>> values_;
  std::map<std::int64_t, PthStorage> storages_;
  std::map<std::int64_t, PthView> tensors_;
};

}  // namespace

std::unique_ptr<PthContainer> open_tar_pth(std::string_view bytes) {
  return std::make_unique<TarPth>(bytes);
}

}  // namespace keel
