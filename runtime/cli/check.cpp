#include "wavesmith/check.hpp"

#include "command.hpp"

namespace wavesmith::cli {
namespace {

struct Check {
  Batch batch;

  void declare(Options& options) { batch.declare(options); }

  int run() {
    return batch.run([&](const Input& input) {
      Batch::Result result;
      for (const Finding& finding : check(batch.parse(input))) {
        finding.append_to(result.errors);
        result.errors += '\n';
      }
      result.fine = result.errors.empty();
      return result;
    });
  }
};

const Registration<Check> kCheck("check", "Find invalid operands, missing waits, hazards and undeclared registers");

}  // namespace
}  // namespace wavesmith::cli
