#include "runtime/dist/handshake.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "runtime/core/error.h"

namespace keel {
namespace {

constexpr std::string_view kGreeting = "keel store 1\n";
constexpr std::size_t kTokenBytes = 32;
constexpr int kHandshakeSeconds = 10;

unsigned char* bytes_in(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

class Proofs {
 public:
  Proofs(const Credentials& credentials, std::string challenges)
      : credentials_(credentials), challenges_(std::move(challenges)) {}

  std::string of_client() const { return sign("client"); }
  std::string of_job() const { return sign("job " + credentials_.job_name); }
  std::string of_server() const { return sign("server"); }

 private:
  std::string sign(const std::string& claim) const {
    std::string message = challenges_ + claim;
    std::string proof(kTokenBytes, 0);
    if (!HMAC(EVP_sha256(), credentials_.secret.data(),
              static_cast<int>(credentials_.secret.size()), bytes_in(message), message.size(),
              bytes_in(proof), nullptr)) {
      throw InternalError("OpenSSL cannot compute an HMAC");
    }
    return proof;
  }

  const Credentials& credentials_;
  std::string challenges_;
};

bool is_same_proof(const std::string& given, const std::string& right) {
  return CRYPTO_memcmp(given.data(), right.data(), kTokenBytes) == 0;
}

}  // namespace

std::string unguessable_bytes() {
  std::string bytes(kTokenBytes, 0);
  if (RAND_bytes(bytes_in(bytes), kTokenBytes) != 1) {
    throw ResourceError("the system gives no random numbers");
  }
  return bytes;
}

Admission greet(const Descriptor& server, const Credentials& credentials) {
  const ReceiveTimeout timeout(server, kHandshakeSeconds);
  const std::string own = std::string(kGreeting) + unguessable_bytes();
  send_bytes(server, own);
  const auto theirs = receive_bytes(server, own.size());
  if (!theirs) return Admission::no_answer;
  if (!theirs->starts_with(kGreeting)) return Admission::stranger;

  const Proofs proofs(credentials, own + *theirs);
  send_bytes(server, proofs.of_client() + proofs.of_job());
  const auto answer = receive_bytes(server, 1);
  if (!answer) return Admission::no_answer;
  for (const Admission refusal : {Admission::other_secret, Admission::other_job}) {
    if (answer->front() == static_cast<char>(refusal)) return refusal;
  }
  const auto proof = receive_bytes(server, kTokenBytes);
  if (!proof) return Admission::no_answer;
  return is_same_proof(*proof, proofs.of_server()) ? Admission::admitted : Admission::other_secret;
}

Admission admit(const Descriptor& client, const Credentials& credentials) {
  const ReceiveTimeout timeout(client, kHandshakeSeconds);
  const std::string own = std::string(kGreeting) + unguessable_bytes();
  const auto theirs = receive_bytes(client, own.size());
  if (!theirs) return Admission::no_answer;
  if (!theirs->starts_with(kGreeting)) return Admission::stranger;

  send_bytes(client, own);
  const auto of_client = receive_bytes(client, kTokenBytes);
  const auto of_job = receive_bytes(client, kTokenBytes);
  if (!of_client || !of_job) return Admission::no_answer;
  const Proofs proofs(credentials, *theirs + own);
  Admission result = Admission::other_secret;
  if (is_same_proof(*of_client, proofs.of_client())) {
    result = is_same_proof(*of_job, proofs.of_job()) ? Admission::admitted : Admission::other_job;
  }
  send_bytes(client,
             static_cast<char>(result) + (result == Admission::admitted ? proofs.of_server() : ""));
  return result;
}

}  // namespace keel
