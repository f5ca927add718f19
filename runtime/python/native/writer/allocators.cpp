// What hands out names and registers: rocisa.label.LabelManager and rocisa.register.RegisterPool.
#include <fmt/core.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <stdexcept>

#include "rocisa/writer.hpp"
#include "wavesmith/register_pool.hpp"
#include "writer/allocators.hpp"

namespace wavesmith::rocisa::helpers {
namespace {

using namespace nb::literals;
using std::string;

struct LabelManager {
  std::map<string, int> counts;
  int next_unique = 0;

  static string numbered(const string& name, int count) {
    return count == 0 ? name : fmt::format("{}_{}", name, count);
  }

  int add(const string& name) {
    const auto [entry, is_new] = counts.try_emplace(name);
    return is_new ? 0 : ++entry->second;
  }

  [[nodiscard]] string at(const string& name, int index) const {
    const auto entry = counts.find(name);
    if (entry == counts.end()) throw std::runtime_error(fmt::format("no label is named '{}'", name));
    if (index < 0 || index > entry->second) {
      throw std::runtime_error(fmt::format("label '{}' has indices 0 to {}, not {}", name, entry->second, index));
    }
    return numbered(name, index);
  }

  string unique(const string& prefix) {
    // getNameInc(prefix) has given out the same spellings, up to its count.
    const auto plain = counts.find(prefix);
    if (plain != counts.end() && plain->second > 0) next_unique = std::max(next_unique, plain->second + 1);
    while (true) {
      const auto [entry, is_new] = counts.try_emplace(fmt::format("{}_{}", prefix, next_unique++));
      if (is_new) return entry->first;
    }
  }
};

using Status = RegisterPool::Status;

void warn(const string& message) {
  if (PyErr_WarnEx(PyExc_RuntimeWarning, ("RegisterPool: " + message).c_str(), 1) != 0) throw nb::python_error();
}

void trace(const Pool& pool, std::string_view action, size_t start, size_t count) {
  if (pool.traces) nb::print(fmt::format("RP::{} @ {} +{}\n{}", action, start, count, pool.picture()).c_str());
}

void add(Pool& pool, size_t start, size_t count, const string& tag) {
  for (const size_t index : pool.add(start, count, tag)) {
    warn(fmt::format("register {} ('{}') is already in the pool", index, pool.slots()[index].tag));
  }
  trace(pool, "add", start, count);
}

void remove(Pool& pool, size_t start, size_t count, const string& /*tag*/) {
  for (const size_t index : pool.remove(start, count))
    warn(fmt::format("register {} is not available to remove", index));
  trace(pool, "remove", start, count);
}

size_t check_out(Pool& pool, size_t count, size_t alignment, const string& tag, int prevent_overflow) {
  if (count == 0) throw nb::value_error("Size must be greater than 0");
  const size_t start =
      pool.check_out(count, alignment, tag, prevent_overflow == -1 ? pool.may_grow : prevent_overflow == 0);
  trace(pool, "checkOut", start, count);
  return start;
}

void check_in(Pool& pool, size_t start) {
  if (!pool.is_checked_out(start)) return warn(fmt::format("register {} was never checked out", start));
  const size_t before = pool.traces ? pool.available() : 0;
  pool.check_in(start);
  if (pool.traces) trace(pool, "checkIn", start, pool.available() - before);
}

// Makes room for so many blocks at once.
void grow(Pool& pool, size_t from, size_t to, size_t block, const string& tag) {
  const auto take = [&](size_t count) { return check_out(pool, count, 1, tag, -1); };
  std::vector<size_t> taken;
  size_t wanted = to > from ? to - from : 0;
  if (block == 1) {
    // Single registers fill the holes first, and the rest is taken as one run.
    const size_t holes = pool.available() - pool.available_at_end();
    for (size_t hole = 0; hole < holes; ++hole) taken.push_back(take(1));
    if (wanted > holes) taken.push_back(take(wanted - holes));
    wanted = 0;
  }
  for (; wanted > 0; --wanted) taken.push_back(take(block));
  for (const size_t start : taken) pool.check_in(start);
}

nb::object fill_free(const Pool& pool, nb::handle value, size_t start, int64_t last) {
  const bool scalar = pool.type.equal(enum_member("RegisterType.Sgpr"));
  if (!scalar && !pool.type.equal(enum_member("RegisterType.Vgpr"))) {
    throw std::runtime_error("only SGPRs and VGPRs can be initialised");
  }
  const Alu& alu = scalar ? kScalar : kVector;
  Code code("initTmps from RegisterPool");
  for (size_t index = start; index < pool.size() && index <= static_cast<size_t>(last); ++index) {
    if (pool.slots()[index].status != Status::Available) continue;
    code.set(alu.move, {make(alu.file, {static_cast<int>(index)}), value}, "init tmp in pool");
  }
  return code.done();
}

}  // namespace

void bind_labels(nb::module_& label) {
  using State = std::pair<std::map<string, int>, int>;
  nb::class_<LabelManager>(label, "LabelManager", "Gives out label names, numbering those that repeat.")
      .def(nb::init<>())
      .def(
          "addName", [](LabelManager& self, const string& name) { self.add(name); }, "name"_a)
      .def(
          "getName",
          [](LabelManager& self, const string& name) { return LabelManager::numbered(name, self.counts[name]); },
          "name"_a)
      .def(
          "getNameInc",
          [](LabelManager& self, const string& name) { return LabelManager::numbered(name, self.add(name)); }, "name"_a)
      .def("getNameIndex", &LabelManager::at, "name"_a, "index"_a)
      .def("getUniqueName", [](LabelManager& self) { return self.unique("label"); })
      .def("getUniqueNamePrefix", &LabelManager::unique, "prefix"_a)
      .def("__getstate__", [](const LabelManager& self) { return State{self.counts, self.next_unique}; })
      .def("__setstate__",
           [](LabelManager& self, const State& state) { new (&self) LabelManager{state.first, state.second}; });
}

void bind_register_pool(nb::module_& module) {
  nb::class_<Pool> pool(module, "RegisterPool", "Hands out runs of consecutive registers, lowest first.");
  nb::enum_<Status>(pool, "Status")
      .value("Unavailable", Status::Unavailable)
      .value("Available", Status::Available)
      .value("InUse", Status::InUse)
      .export_values();
  nb::class_<RegisterPool::Slot>(pool, "Register")
      .def(nb::init<Status, string>(), "status"_a, "tag"_a)
      .def_rw("status", &RegisterPool::Slot::status)
      .def_rw("tag", &RegisterPool::Slot::tag);
  const auto tag = "tag"_a = "";
  const auto prevent_overflow = "preventOverflow"_a = -1;
  pool.def(
          "__init__",
          [](Pool* self, size_t size, nb::object type, bool prevent_overflow, bool traces) {
            new (self) Pool{RegisterPool(size), std::move(type), !prevent_overflow, traces};
          },
          "size"_a, "type"_a, "defaultPreventOverflow"_a, "printRP"_a = false)
      .def(
          "__deepcopy__", [](const Pool& self, nb::handle) { return self; }, "memo"_a)
      .def("add", add, "start"_a, "size"_a, tag)
      .def(
          "addRange",
          [](Pool& self, size_t start, size_t stop, const string& tag) {
            add(self, start, stop + 1 - start, tag);
            return start == stop ? std::to_string(start) : fmt::format("{}-{}", start, stop);
          },
          "start"_a, "stop"_a, tag)
      .def(
          "appendPool",
          [](Pool& self, size_t size) { self.add(self.size(), size - std::min(size, self.size()), "append pool"); },
          "newSize"_a)
      .def("growPool", grow, "rangeStart"_a, "rangeEnd"_a, "checkOutSize"_a, "comment"_a = "")
      .def("remove", remove, "start"_a, "size"_a, tag)
      .def(
          "checkOut",
          [](Pool& self, size_t count, const string& tag, int prevent) {
            return check_out(self, count, 1, tag, prevent);
          },
          "size"_a, "tag"_a = "_untagged_", prevent_overflow)
      .def("checkOutAligned", check_out, "size"_a, "alignment"_a, "tag"_a = "_untagged_aligned_", prevent_overflow)
      .def("checkOutMulti", &Pool::check_out_parts, "sizes"_a, "alignment"_a, "tags"_a)
      .def("checkIn", check_in, "start"_a)
      .def("addFromCheckOut", &Pool::lend, "start"_a)
      .def("removeFromCheckOut", &Pool::reclaim, "start"_a)
      .def("canRemoveFromCheckOut", &Pool::can_reclaim, "start"_a)
      .def(
          "setOccupancyLimit",
          [](Pool& self, size_t addressable, size_t size) {
            size == 0 ? self.lift_growth_limit() : self.limit_growth(size, addressable);
          },
          "maxSize"_a, "size"_a)
      .def("resetOccupancyLimit", &Pool::lift_growth_limit)
      .def("initTmps", fill_free, "initValue"_a, "start"_a = 0, "stop"_a = -1)
      .def("getPool", &Pool::slots, nb::rv_policy::copy)
      .def("size", &Pool::size)
      .def("available", [](const Pool& self) { return self.available(); })
      .def(
          "availableBlock",
          [](const Pool& self, size_t block, size_t alignment) {
            return self.available(block, alignment, self.size());
          },
          "blockSize"_a, "align"_a)
      .def(
          "availableBlockMaxVgpr",
          [](const Pool& self, size_t end, size_t block, size_t alignment) {
            return self.available(block, alignment, end);
          },
          "maxVgpr"_a, "blockSize"_a, "align"_a)
      .def("availableBlockAtEnd", &Pool::available_at_end)
      .def("checkFinalState", &Pool::expect_all_checked_in)
      .def("state", &Pool::picture);
}

}  // namespace wavesmith::rocisa::helpers
