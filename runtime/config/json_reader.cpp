#include "runtime/config/json_reader.h"

#include <algorithm>
#include <sstream>

#include "runtime/config/tree_builder.h"
#include "runtime/core/json.h"

namespace keel {
namespace {

// The parser reports no positions, so lines are counted from how far it has read the stream.
class JsonHandler final : public Json::json_sax_t {
 public:
  JsonHandler(const std::string& text, Origin source) : stream_(text), source_(std::move(source)) {}

  Node parse() && {
    Json::sax_parse(stream_, this, Json::input_format_t::json, /*strict=*/true,
                    /*ignore_comments=*/true);
    return std::move(tree_).finish();
  }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add({value}); }
  bool number_integer(number_integer_t value) override { return add({value}); }
  bool number_unsigned(number_unsigned_t value) override {
    if (std::in_range<std::int64_t>(value)) return add({static_cast<std::int64_t>(value)});
    return add({static_cast<double>(value)});
  }
  bool number_float(double value, const string_t& /*text*/) override { return add({value}); }
  bool string(string_t& value) override { return add({std::move(value)}); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open({Node::Map{}}); }
  bool start_array(std::size_t /*size*/) override { return open({Node::List{}}); }
  bool end_array() override { return end_object(); }

  bool end_object() override {
    tree_.close();
    return true;
  }

  bool key(string_t& name) override {
    tree_.add_key(std::move(name), origin());
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    std::string_view reason = error.what();
    if (const auto dash = reason.find(" - "); dash != std::string_view::npos) {
      reason.remove_prefix(dash + 3);
    }
    if (stream_.view().empty()) reason = "the file is empty";
    throw InputError("{}: not valid JSON: {:.200}", origin().text(), reason);
  }

 private:
  Origin origin() {
    // The last character read may be the one after a number, so it is left out.
    const std::streamoff read = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    for (; counted_ < read - 1; ++counted_) line_ += stream_.view()[counted_] == '\n';
    return source_.at_line(line_);
  }

  bool add(Node value) {
    value.origin = origin();
    tree_.add_value(std::move(value));
    return true;
  }

  bool open(Node container) {
    container.origin = origin();
    tree_.open(std::move(container));
    return true;
  }

  std::istringstream stream_;
  Origin source_;
  TreeBuilder tree_;
  std::streamoff counted_ = 0;
  int line_ = 1;
};

}  // namespace

Node parse_json_config(const std::string& text, const Origin& source) {
  return JsonHandler(text, source).parse();
}

}  // namespace keel
