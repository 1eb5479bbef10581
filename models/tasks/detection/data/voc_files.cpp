#include "models/tasks/detection/data/voc_files.h"

#include <algorithm>
#include <cmath>

#include <pugixml.hpp>

#include "runtime/core/text.h"
#include "runtime/core/unicode.h"

namespace keel::detection {
namespace {

constexpr std::uintmax_t kMaxFile = 64 * kMebibyte;

// The file's text as UTF-8. Valid UTF-8 wins over the declared encoding, since an editor that
// converts a file does not update the declaration.
std::string read_xml_text(const fs::path& path) {
  std::string text = read_text_file(path, kMaxFile);
  if (is_utf8(text)) return text;
  pugi::xml_document start;
  start.load_buffer(text.data(), std::min(text.find('>'), text.size() - 1) + 1,
                    pugi::parse_declaration | pugi::parse_fragment, pugi::encoding_utf8);
  const std::string encoding = start.child("xml").attribute("encoding").as_string("UTF-8");
  // Annotation tools write local paths in the machine's encoding, so conversion may fail. Only the
  // class names matter, and they are checked where they are read.
  return to_utf8(text, encoding).value_or(text);
}

class XmlFile {
 public:
  explicit XmlFile(const fs::path& path) : path_(path) {
    const std::string text = read_xml_text(path);
    for (auto at = text.find('\n'); at != std::string::npos; at = text.find('\n', at + 1)) {
      line_ends_.push_back(static_cast<std::ptrdiff_t>(at));
    }
    const pugi::xml_parse_result result =
        document_.load_buffer(text.data(), text.size(),
                              pugi::parse_default | pugi::parse_trim_pcdata, pugi::encoding_utf8);
    if (!result) {
      throw InputError("{}:{}: not valid XML: {}", path_, line_at(result.offset),
                       lower_case(result.description()));
    }
  }

  pugi::xml_node root() const { return document_.document_element(); }
  std::int64_t line(pugi::xml_node node) const { return line_at(node.offset_debug()); }

  pugi::xml_node child(pugi::xml_node parent, const char* name) const {
    const pugi::xml_node node = parent.child(name);
    if (!node.first_child()) fail(parent, fmt::format("has no <{}>", name));
    return node;
  }

  /// An absent or empty element reads as 0.
  double number(pugi::xml_node node) const {
    const std::string text = lower_case(node.child_value());
    if (text.empty() || text == "false" || text == "unspecified") return 0;
    const auto value = text == "true" ? 1.0 : parse_number<double>(text);
    if (!value || !std::isfinite(*value)) {
      fail(node, fmt::format("must be a number, not '{:.40}'", printable(node.child_value())));
    }
    return *value;
  }

  [[noreturn]] void fail(pugi::xml_node node, std::string_view problem) const {
    throw InputError("{}:{}: <{}> {}", path_, line(node), node.name(), problem);
  }

 private:
  std::int64_t line_at(std::ptrdiff_t offset) const {
    return 1 + (std::ranges::lower_bound(line_ends_, offset) - line_ends_.begin());
  }

  std::string path_;
  std::vector<std::ptrdiff_t> line_ends_;
  pugi::xml_document document_;
};

}  // namespace

VocFile::VocFile(const fs::path& path) {
  const XmlFile xml(path);
  const pugi::xml_node root = xml.root();
  if (std::string_view(root.name()) != "annotation" && !root.child("size") &&
      !root.child("object")) {
    xml.fail(root, "is not the <annotation> of a Pascal VOC file");
  }
  const auto side = [&](const char* name) {
    const pugi::xml_node node = root.child("size").child(name);
    const double pixels = xml.number(node);
    if (pixels == -1) return 0L;  // Some converters' mark for a size that they do not know.
    if (pixels < 0 || pixels > kMaxPixels) xml.fail(node, fmt::format("cannot be {}", pixels));
    return std::lround(pixels);
  };
  size = {side("height"), side("width")};

  for (const pugi::xml_node object : root.children("object")) {
    const pugi::xml_node box = xml.child(object, "bndbox");
    const auto edge = [&](const char* name) {
      return std::trunc(xml.number(xml.child(box, name))) - 1;
    };
    const pugi::xml_node name = xml.child(object, "name");
    if (!is_utf8(name.child_value())) {
      xml.fail(name,
               "is not in the encoding that the file states, or in UTF-8\nSave the file as UTF-8.");
    }
    objects.push_back({printable(name.child_value()),
                       {edge("xmin"), edge("ymin"), edge("xmax"), edge("ymax")},
                       xml.number(object.child("difficult")) != 0,
                       xml.line(object)});
  }
}

}  // namespace keel::detection
