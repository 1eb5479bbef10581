// The store at which a job's ranks meet, and who is let in.

#include <future>

#include <sys/socket.h>

#include "runtime/core/random.h"
#include "runtime/dist/handshake.h"
#include "runtime/dist/store_client.h"
#include "runtime/dist/store_server.h"
#include "tests/support/child.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

class JobStore : public testing::Test {
 protected:
  StoreClient::Pointer connect(const Credentials& given) const {
    std::string failure;
    return StoreClient::connect({.store = server->endpoint(), .credentials = given}, failure);
  }

  Credentials credentials{"a secret of the tests", "job 1"};
  std::optional<StoreServer> server{std::in_place, Endpoint{}, credentials};
};

TEST_F(JobStore, KeepsValuesAndCountersApartByPrefix) {
  const auto first = connect(credentials)->part("first/");
  const auto second = first->reconnect();
  auto awaited = std::async([&] { return second->get("key"); });
  first->set("key", {0, 255});
  EXPECT_THAT(awaited.get(), testing::ElementsAre(0, 255));
  EXPECT_EQ(first->add("count", 5), 5);
  EXPECT_EQ(second->add("count", 7), 12);
  EXPECT_EQ(second->get_to_str("count"), "12");
  EXPECT_EQ(first->getNumKeys(), 2);
  EXPECT_FALSE(connect(credentials)->part("second/")->check({"key"}));
  EXPECT_TRUE(first->deleteKey("key"));
  EXPECT_THROW(second->wait({"key"}, std::chrono::milliseconds(1)), PeerError);
}

TEST_F(JobStore, TellsOfAConnectionThatHasClosed) {
  const auto survivor = connect(credentials);
  auto doomed = connect(credentials);
  doomed->bequeath("gone", {1});
  EXPECT_FALSE(survivor->check({"gone"}));
  doomed.reset();
  EXPECT_THAT(survivor->get("gone"), testing::ElementsAre(1));
  server.reset();
  EXPECT_THROW(survivor->check({"gone"}), PeerError);
}

TEST_F(JobStore, TurnsAwayAnotherSecretAndAnotherJob) {
  EXPECT_THAT(refusal([&] { connect({"another secret, as long", "job 1"}); }),
              mentions("another secret", "KEEL_JOB_SECRET"));
  EXPECT_THAT(refusal([&] { connect({credentials.secret, "job 2"}); }),
              mentions("another job is using 127.0.0.1:"));
  const auto member = connect(credentials);
  EXPECT_TRUE(eventually([&] { return member->add(StoreServer::kRefusals, 0) == 2; }));
  EXPECT_THAT([&] { StoreServer(server->endpoint(), credentials); },
              testing::ThrowsMessage<ResourceError>(testing::HasSubstr("another job or program")));
}

TEST_F(JobStore, HangsUpOnAnyOtherBytesAndGoesOnServing) {
  Random random(RandomKey(3));
  std::string failure;
  const Descriptor silent = connect_socket(server->endpoint(), failure);
  for (int trial = 0; trial < 50; ++trial) {
    const Descriptor socket = connect_socket(server->endpoint(), failure);
    std::string bytes = trial % 2 == 0 ? "keel store 1\n" : "";
    for (auto count = random.below(300); count > 0; --count)
      bytes += static_cast<char>(random.bits());
    send_bytes(socket, bytes);
    send_message(socket, {StoreVerb::set, Json::array({"key"}), 1});
    shutdown(socket.number(), SHUT_WR);
    // At most its own greeting and a refusal.
    EXPECT_FALSE(receive_bytes(socket, 13 + 32 + 2));
  }
  EXPECT_FALSE(connect(credentials)->check({"key"}));
}

TEST(Handshake, SendsNeitherSecretNorNameAndTrustsNoServerWithoutThem) {
  const Credentials credentials{"a secret of the tests", "job 1"};
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Descriptor client(ends[0]);
  const Descriptor impostor(ends[1]);
  auto admission = std::async([&] { return greet(client, credentials); });
  const std::string greeting = receive_bytes(impostor, 13 + 32).value();
  send_bytes(impostor, greeting);
  const std::string proofs = receive_bytes(impostor, 64).value();
  send_bytes(impostor, static_cast<char>(Admission::admitted) + proofs.substr(0, 32));
  EXPECT_EQ(admission.get(), Admission::other_secret);
  EXPECT_THAT(greeting + proofs,
              testing::Not(testing::AnyOf(mentions("secret"), mentions("job 1"))));
}

}  // namespace
}  // namespace keel
