#include "runtime/weights/pickle.h"

#include "runtime/core/random.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

using namespace std::string_literals;
using namespace std::string_view_literals;
using Kind = PickleValue::Kind;

// Protocol 2, around the operations given.
class Read {
 public:
  explicit Read(std::string_view operations) : bytes_(fmt::format("\x80\x02{}.", operations)) {}
  const PickleValue& root() const { return pickle_.root(); }

 private:
  std::string bytes_;
  std::string_view rest_ = bytes_;
  Pickle pickle_{rest_};
};

std::string refusal_of(std::string_view operations) {
  return refusal([&] { const Read read(operations); });
}

TEST(Pickle, ReadsNumbersOfEveryWidth) {
  EXPECT_EQ(Read("K\xff").root().integer, 255);
  EXPECT_EQ(Read("M\xff\xff").root().integer, 65535);
  EXPECT_EQ(Read("J\xfe\xff\xff\xff").root().integer, -2);
  EXPECT_EQ(Read("\x8a\x06\0\0\0\0\0\xff"sv).root().integer, -(1LL << 40));
  EXPECT_EQ(Read("\x8a\0"sv).root().kind, Kind::integer);
  EXPECT_EQ(Read("I5000000000\n").root().integer, 5'000'000'000);
  EXPECT_EQ(Read("\x8a\x09zzzzzzzzz").root().kind, Kind::long_integer);
  EXPECT_EQ(Read("G\xbf\xf8\0\0\0\0\0\0"sv).root().real, -1.5);
}

TEST(Pickle, RecordsACallWithoutMakingIt) {
  const Read read("cshapes\nCircle\nK\x07\x85R}U\x01rK\x02sb");
  const PickleValue& circle = read.root();
  EXPECT_EQ(circle.kind, Kind::object);
  EXPECT_EQ(circle.module, "shapes");
  EXPECT_EQ(circle.text, "Circle");
  EXPECT_EQ((*circle.arguments)[0].integer, 7);
  EXPECT_EQ((*circle.state)["r"].integer, 2);
  EXPECT_EQ((*circle.state)["absent"][3]["too"].kind, Kind::none);
}

TEST(Pickle, ReadsTheOrderedDictOfPython2) {
  EXPECT_EQ(Read("ccollections\nOrderedDict\n]](U\x01kK\x05"
                 "ea\x85R")
                .root()["k"]
                .integer,
            5);
}

TEST(Pickle, TakesOneOffTheFront) {
  std::string_view bytes = "\x80\x05N.rest";
  const Pickle pickle(bytes);
  EXPECT_EQ(bytes, "rest");
}

TEST(Pickle, NeitherCyclesNorDepthRecurse) {
  const Read cycle("]q\x01h\x01\x61");
  EXPECT_EQ(&cycle.root()[0], &cycle.root());
  EXPECT_EQ(Read("N" + std::string(300'000, '\x85')).root()[0][0].kind, Kind::tuple);
}

TEST(Pickle, RefusesWhatIsMalformedOrTooLong) {
  EXPECT_THAT(refusal_of("N?"), mentions("unknown operation 0x3f at byte 3"));
  EXPECT_THAT(refusal_of("N(\x85"), mentions("too few operands"));
  EXPECT_THAT(refusal_of("h\x01"), mentions("a reference to nothing"));
  std::string again = "ccollections\nOrderedDict\nqf](" + std::string(99, ')') + "e\x85qa";
  for (int i = 0; i < 9; ++i) again += "hfhaR";
  EXPECT_THAT(refusal_of(again), mentions("more entries than"));
  EXPECT_THAT(refusal_of("NNa"), mentions("wrong type"));
  EXPECT_THAT(refusal_of("\x8e\xff\xff\xff\xff\xff\xff\xff\xff"), mentions("cut short"));
  EXPECT_THAT(refusal_of("N" + std::string(Pickle::kMaxOperations, '2')), mentions("limit"));
}

TEST(PickleProperty, AnyRunOfOperationsIsReadOrRefused) {
  constexpr std::string_view kAlphabet =
      "N]})(((012aeustRbQoqh\x85\x86\x87\x8f\x90\x91\x93\x94\0"sv;
  Random random(RandomKey(1));
  int accepted = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string operations = "]}]}"s;
    for (auto left = random.below(12); left > 0; --left) {
      operations += kAlphabet[random.below(std::ssize(kAlphabet))];
    }
    try {
      const Read read(operations);
      ++accepted;
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), mentions("the file is"));
    }
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace keel
