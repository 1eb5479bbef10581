#include "runtime/weights/pickle.h"

#include <bit>
#include <map>
#include <span>

#include "runtime/core/error.h"
#include "runtime/core/text.h"
#include "runtime/weights/pickle_operations.h"

namespace keel {
namespace {

using Kind = PickleValue::Kind;
using Items = std::vector<const PickleValue*>;

constexpr std::uint64_t kNewestProtocol = 5;

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) {
    number = number << 8U | static_cast<std::uint8_t>(bytes[i]);
  }
  return number;
}

PickleValue signed_integer(std::string_view bytes) {
  if (bytes.size() > 8) return {.kind = Kind::long_integer, .text = bytes};
  std::uint64_t number = little_endian(bytes);
  const bool negative = !bytes.empty() && static_cast<std::int8_t>(bytes.back()) < 0;
  if (negative && bytes.size() < 8) number |= ~0ULL << (8 * bytes.size());
  return {.kind = Kind::integer, .integer = static_cast<std::int64_t>(number)};
}

PickleValue big_endian_real(std::string_view bytes) {
  const std::string reversed(bytes.rbegin(), bytes.rend());
  return {.kind = Kind::real, .real = std::bit_cast<double>(little_endian(reversed))};
}

// Pickle's stack machine.
class Machine {
 public:
  Machine(std::string_view& bytes, std::deque<PickleValue>& values)
      : rest_(bytes), size_(bytes.size()), values_(values) {}

  const PickleValue* run() {
    if (next() != PickleOperation::proto) throw InputError("not a pickle of protocol 2 or later");
    if (const std::uint64_t protocol = number(1); protocol > kNewestProtocol) {
      throw InputError("its pickle has protocol {}, and Keel reads 2 to {}", protocol,
                       kNewestProtocol);
    }
    for (PickleOperation operation = next(); operation != PickleOperation::stop;
         operation = next()) {
      perform(operation);
    }
    return pop_one();
  }

 private:
  // clang-format off
  void perform(PickleOperation operation) {
    using enum PickleOperation;
    switch (operation) {
      case frame: take(8); break;
      case mark: marks_.push_back(stack_.size()); break;
      case pop: pop_one(); break;
      case pop_mark: pop_to_mark(); break;
      case dup: stack_.push_back(&top()); break;

      case binput: remember(number(1)); break;
      case long_binput: remember(number(4)); break;
      case memoize: remember(memo_.size()); break;
      case binget: recall(number(1)); break;
      case long_binget: recall(number(4)); break;

      case none: push({}); break;
      case newtrue: push({.kind = Kind::boolean, .integer = 1}); break;
      case newfalse: push({.kind = Kind::boolean}); break;
      case decimal_int: push_decimal(line()); break;
      case binint: push(signed_integer(take(4))); break;
      case binint1: push_unsigned(number(1)); break;
      case binint2: push_unsigned(number(2)); break;
      case long1: push(signed_integer(counted(1))); break;
      case long4: push(signed_integer(counted(4))); break;
      case binfloat: push(big_endian_real(take(8))); break;

      // Python 2's strings count as text.
      case short_binstring:
      case short_binunicode: push({.kind = Kind::text, .text = counted(1)}); break;
      case binstring:
      case binunicode: push({.kind = Kind::text, .text = counted(4)}); break;
      case binunicode8: push({.kind = Kind::text, .text = counted(8)}); break;
      case short_binbytes: push({.kind = Kind::bytes, .text = counted(1)}); break;
      case binbytes: push({.kind = Kind::bytes, .text = counted(4)}); break;
      case binbytes8:
      case bytearray8: push({.kind = Kind::bytes, .text = counted(8)}); break;

      case empty_tuple: push({.kind = Kind::tuple}); break;
      case tuple1: push({.kind = Kind::tuple, .items = pop_many(1)}); break;
      case tuple2: push({.kind = Kind::tuple, .items = pop_many(2)}); break;
      case tuple3: push({.kind = Kind::tuple, .items = pop_many(3)}); break;
      case tuple: push({.kind = Kind::tuple, .items = pop_to_mark()}); break;
      case empty_list: push({.kind = Kind::list}); break;
      case append: add_items(Kind::list, pop_many(1)); break;
      case appends: add_items(Kind::list, pop_to_mark()); break;
      case empty_set: push({.kind = Kind::set}); break;
      case additems: add_items(Kind::set, pop_to_mark()); break;
      case frozenset: push({.kind = Kind::set, .items = pop_to_mark()}); break;
      case empty_dict: push({.kind = Kind::dict}); break;
      case setitem: add_entries(pop_many(2)); break;
      case setitems: add_entries(pop_to_mark()); break;

      case global: push_global(line()); break;
      case stack_global: push_global(pop_many(2)); break;
      // These stand for globals by numbers that only the program that wrote them knows.
      case ext1: push({.kind = Kind::global, .integer = signed_integer(take(1)).integer}); break;
      case ext2: push({.kind = Kind::global, .integer = signed_integer(take(2)).integer}); break;
      case ext4: push({.kind = Kind::global, .integer = signed_integer(take(4)).integer}); break;
      case reduce:
      case newobj: push_call(pop_many(2)); break;
      case newobj_ex: push_call(pop_many(3)); break;
      case obj: push_instance(pop_to_mark()); break;
      case build: set_state(pop_one()); break;
      case binpersid: push({.kind = Kind::persistent, .arguments = pop_one()}); break;
      default: fail(fmt::format("the unknown operation {:#04x}", static_cast<int>(operation)));
    }
  }
  // clang-format on

  [[noreturn]] void fail(std::string_view problem) const {
    throw InputError("the file is damaged: its pickle has {} at byte {}", problem,
                     size_ - rest_.size() - 1);
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) throw InputError("the file is cut short");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint64_t number(std::size_t width) { return little_endian(take(width)); }
  std::string_view counted(std::size_t width) { return take(number(width)); }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  PickleOperation next() {
    if (++operations_ > Pickle::kMaxOperations) {
      throw InputError("its pickle has more than the limit of {} operations",
                       fmt::group_digits(Pickle::kMaxOperations));
    }
    return static_cast<PickleOperation>(number(1));
  }

  // What lies under the latest mark is out of reach.
  void require(std::size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) fail("too few operands");
  }

  PickleValue& top() const {
    require(1);
    return *stack_.back();
  }

  const PickleValue* pop_one() {
    const PickleValue* value = &top();
    stack_.pop_back();
    return value;
  }

  Items pop_many(std::size_t count) {
    require(count);
    const std::span popped = std::span(stack_).last(count);
    Items items(popped.begin(), popped.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    if (marks_.empty()) fail("no mark");
    Items items = pop_many(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  void push(PickleValue value) { stack_.push_back(&values_.emplace_back(std::move(value))); }

  void remember(std::uint64_t index) { memo_[index] = &top(); }

  void recall(std::uint64_t index) {
    const auto found = memo_.find(index);
    if (found == memo_.end()) fail("a reference to nothing");
    stack_.push_back(found->second);
  }

  void push_unsigned(std::uint64_t value) {
    push({.kind = Kind::integer, .integer = static_cast<std::int64_t>(value)});
  }

  void push_decimal(std::string_view digits) {
    const auto value = parse_number<std::int64_t>(digits);
    if (!value) fail("a malformed number");
    push({.kind = Kind::integer, .integer = *value});
  }

  void push_global(std::string_view module) {
    push({.kind = Kind::global, .text = line(), .module = module});
  }

  void push_global(const Items& names) {
    push({.kind = Kind::global, .text = names[1]->text, .module = names[0]->text});
  }

  PickleValue& top_container(Kind kind) const {
    if (top().kind != kind && top().kind != Kind::object) fail("an operand of the wrong type");
    return top();
  }

  void add_items(Kind kind, const Items& items) {
    Items& all = top_container(kind).items;
    all.insert(all.end(), items.begin(), items.end());
  }

  void add_entries(const Items& keys_and_values) {
    if (keys_and_values.size() % 2 != 0) fail("a key without a value");
    PickleValue& dict = top_container(Kind::dict);
    for (std::size_t i = 0; i < keys_and_values.size(); i += 2) {
      dict.entries.emplace_back(keys_and_values[i], keys_and_values[i + 1]);
    }
  }

  void set_state(const PickleValue* state) { top().state = state; }

  void push_call(const Items& operands) {
    const PickleValue& maker = *operands[0];
    const PickleValue& arguments = *operands[1];
    if (maker.module != "collections" || maker.text != "OrderedDict") {
      push({.kind = Kind::object,
            .text = maker.text,
            .module = maker.module,
            .arguments = &arguments});
      return;
    }
    push({.kind = Kind::dict});
    // Python 2 passes the entries as a list of pairs, which a pickle may pass again and again.
    pairs_copied_ += arguments[0].items.size();
    if (pairs_copied_ > operations_) fail("more entries than it spelt out");
    for (const PickleValue* pair : arguments[0].items) {
      top().entries.emplace_back(&(*pair)[0], &(*pair)[1]);
    }
  }

  void push_instance(const Items& operands) {
    if (operands.empty()) fail("too few operands");
    push({.kind = Kind::tuple, .items = {operands.begin() + 1, operands.end()}});
    push_call({operands.front(), pop_one()});
  }

  std::string_view& rest_;
  std::size_t size_;
  std::deque<PickleValue>& values_;
  std::vector<PickleValue*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint64_t, PickleValue*> memo_;
  std::size_t operations_ = 0;
  std::size_t pairs_copied_ = 0;
};

}  // namespace

const PickleValue& PickleValue::none() {
  static const PickleValue value{.arguments = &value, .state = &value};
  return value;
}

const PickleValue& PickleValue::operator[](std::size_t index) const {
  return index < items.size() ? *items[index] : none();
}

const PickleValue& PickleValue::operator[](std::string_view key) const {
  for (const auto& [name, value] : entries) {
    if (name->kind == Kind::text && name->text == key) return *value;
  }
  return none();
}

Pickle::Pickle(std::string_view& bytes) : root_(Machine(bytes, values_).run()) {}

}  // namespace keel
