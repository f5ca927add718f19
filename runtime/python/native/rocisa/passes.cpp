#include "rocisa/passes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_set>

namespace wavesmith::rocisa {
namespace {

bool same_constant(PyObject* a, PyObject* b) {
  if (b == nullptr || Py_TYPE(a) != Py_TYPE(b)) return false;
  if (!PyFloat_Check(a)) return nb::handle(a).equal(nb::handle(b));
  return std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(a)) == std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(b));
}

std::vector<std::string> labels_in(nb::handle function) {
  std::vector<std::string> names;
  each_leaf(as<Item>(function), [&](Item* leaf) {
    if (class_of(leaf).is_a(label_class)) names.push_back(static_cast<Label*>(leaf)->full_name());
  });
  return names;
}

using Renames = std::map<std::string, std::string, std::less<>>;

nb::object renamed(nb::handle value, const Renames& renames) {
  if (PyTuple_CheckExact(value.ptr())) {
    nb::list elements;
    for (const nb::handle element : value) elements.append(renamed(element, renames));
    return nb::tuple(elements);
  }
  const auto found = PyUnicode_Check(value.ptr()) ? renames.find(view(value.ptr())) : renames.end();
  return found != renames.end() ? to_str(found->second) : nb::borrow(value);
}

void retarget(Item* leaf, const Renames& renames) {
  Statement* statement = as_statement(leaf);
  if (statement == nullptr) return;
  for (PyObject*& operand : statement->operands()) {
    if (operand != nullptr && Py_TYPE(operand) != &register_class.type) assign(operand, renamed(operand, renames));
  }
  if (PyObject* callees = statement->rare(rare_names().callees))
    statement->set_rare(rare_names().callees, renamed(callees, renames));
}

// The members of DelayALUType, and how many instructions back s_delay_alu can name for each.
enum Unit : uint8_t { kVector, kTranscendental, kScalar, kOtherUnit };
constexpr std::array<int, 4> kReach{4, 3, 1, 0};

Unit unit_of(const Class& type) {
  const std::string_view name = type.row->mnemonics;
  if (name.starts_with("v_")) return name.starts_with("v_s_") ? kTranscendental : kVector;
  return name.starts_with("s_") ? kScalar : kOtherUnit;
}

bool reads(Statement& reader, const Register& written) {
  for (size_t i = 0; i < reader.operands().size(); ++i) {
    const Register* read = ((reader.shape().written >> i) & 1U) == 0 ? try_as<Register>(reader.operands()[i]) : nullptr;
    if (read != nullptr && read->file == written.file && read->index == written.index && read->count == written.count &&
        view(read->name) == view(written.name)) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<int64_t> KnownValues::locate(const Register& operand) {
  const std::optional<int64_t> first = operand.has(Register::kOff) ? std::nullopt : symbols_.number_of(operand);
  if (!first) return first;
  const int64_t limit = limits_[static_cast<size_t>(operand.file)];
  if (*first < 0 || *first + operand.count > limit) {
    const nb::str text(nb::handle(&operand.head));
    throw std::runtime_error(
        fmt::format("GPR index out of range: {} is beyond the kernel's {}", view(text.ptr()), limit));
  }
  if (operand.file == Register::File::Vector) vgprs_used_ = std::max(vgprs_used_, *first + operand.count);
  return first;
}

void KnownValues::forget(std::optional<int64_t> first, int count) {
  std::erase_if(known_,
                [&](const auto& entry) { return !first || (entry.first >= *first && entry.first < *first + count); });
}

bool KnownValues::is_constant(PyObject* value) const {
  if (value == nullptr || !PyUnicode_Check(value))
    return value != nullptr && (PyLong_Check(value) || PyFloat_Check(value));
  return parse_integer(view(value)) || symbols_.find(view(value));
}

void KnownValues::define(const ValueSet& set) {
  symbols_.define(set);
  std::erase_if(known_, [&](const auto& entry) { return same_constant(entry.second.ptr(), set.name); });
}

bool KnownValues::repeats(Statement& statement, bool is_protected) {
  static const Class& move = instruction_class("SMovB32");
  static const Class& branch = instruction_class("BranchInstruction");
  static const Class& store_wait = instruction_class("_SWaitCntVscnt");
  const Class& type = class_of(&statement);
  const Shape& shape = shape_of(type);
  const bool is_move = &type == &move;
  std::optional<int64_t> moved_to;
  size_t index = 0;
  statement.each_operand([&](PyObject* operand) {
    // As in rocisa, what is known also ends at a first operand that is only read, a move's source, and no-opt code.
    const bool ends = index == 0 || is_move || is_protected || (index < 8 && ((shape.written >> index) & 1U) != 0);
    const bool is_first = index++ == 0;
    if (operand == nullptr) return;
    const Register* range = as_register(operand);
    const std::optional<int64_t> first = range != nullptr ? locate(*range) : std::nullopt;
    if (range != nullptr && range->file == Register::File::Scalar && ends) {
      is_move && is_first && first && !is_protected ? void(moved_to = first) : forget(first, range->count);
    } else if (range == nullptr && is_first && shape.written != 0 && Py_TYPE(operand)->tp_dealloc != destroy) {
      forget_all();  // a destination of the user's own class
    }
  });
  if (!shape.is_rocisas || shape.style == Style::Macro || shape.style == Style::PackedWait || &type == &store_wait ||
      type.is_a(branch) || statement.rare(rare_names().mnemonic) != nullptr) {
    forget_all();
    return false;
  }
  if (!moved_to) return false;
  PyObject* value = statement.operands()[1];
  const auto holds = [&](const auto& entry) {
    return entry.first == *moved_to && same_constant(entry.second.ptr(), value);
  };
  if (std::any_of(known_.begin(), known_.end(), holds)) return true;
  forget(moved_to, 1);
  if (is_constant(value)) known_.emplace_back(*moved_to, nb::borrow(value));
  return false;
}

namespace {

using Groups = std::map<std::string_view, std::vector<const Placed*>>;

// rocisa's order of functions is that of a hash set, gathered anew at each level. Their addresses depend on it.
std::unordered_set<std::string_view> names_in(Module& module, const Groups& groups) {
  std::unordered_set<std::string_view> names;
  for (size_t i = 0; i < module.size; ++i) {
    if ((module.at(i)->nature() & kIsModule) == 0) continue;
    auto& inner = *static_cast<Module*>(module.at(i));
    if (const auto group = groups.find(view(inner.name)); group != groups.end()) {
      names.insert(group->first);
    } else {
      for (const std::string_view name : names_in(inner, groups)) names.insert(name);
    }
  }
  return names;
}

}  // namespace

void merge_functions(Module& body, const std::vector<Placed>& functions) {
  Groups groups;
  for (const Placed& function : functions) groups[view(as<Module>(function.item)->name)].push_back(&function);
  if (groups.size() == functions.size()) return;
  const nb::object last = module_class.handle()("AddToLast");
  Renames renames;
  for (const std::string_view name : names_in(body, groups)) {
    const std::vector<const Placed*>& group = groups[name];
    const std::vector<std::string> kept = labels_in(group[0]->item);
    const auto is_alike = [&](const Placed* copy) { return labels_in(copy->item).size() == kept.size(); };
    if (group.size() == 1 || !std::all_of(group.begin(), group.end(), is_alike)) continue;
    for (const Placed* copy : group) {
      const std::vector<std::string> names = labels_in(copy->item);
      for (size_t i = 0; i < names.size(); ++i) renames[names[i]] = kept[i];
      Branch& parent = *as<Branch>(copy->parent);
      if (const int64_t index = parent.index_of(copy->item); index >= 0) parent.remove(index);
    }
    as<Module>(last)->append(as<Item>(group[0]->item));
  }
  if (as<Module>(last)->size == 0) return;
  body.append(as<Item>(last));
  body.append(as<Item>(instruction_class("SEndpgm").handle()()));
  each_leaf(&body, [&](Item* leaf) { retarget(leaf, renames); });
}

void insert_delays(Module& module, const ChipFacts& facts, unsigned depth) {
  static const Class& common = instruction_class("CommonInstruction");
  static const Class& delay = instruction_class("SDelayAlu");
  static const nb::handle kUnits = nb::tuple(class_named("DelayALUType")).release();
  struct Writer {
    const Register* written;
    Unit unit;
    int serial;
  };
  check_depth(depth);
  std::vector<Writer> recent;
  std::array<int, 4> issued{};
  Edits edits;
  for (size_t i = 0; i < module.size; ++i) {
    Item* item = module.at(i);
    if ((item->nature() & kIsModule) != 0 && static_cast<Module*>(item)->size != 0)
      insert_delays(*static_cast<Module*>(item), facts, depth + 1);
    Statement* statement = as_statement(item);
    if (statement == nullptr) continue;
    const Unit unit = unit_of(class_of(item));
    ++issued[unit];
    if (!class_of(item).is_a(common)) continue;
    const auto distance = [&](const Writer& writer) { return issued[writer.unit] - writer.serial; };
    std::erase_if(recent, [&](const Writer& writer) { return distance(writer) > kReach[writer.unit]; });
    const auto latest = std::find_if(recent.rbegin(), recent.rend(),
                                     [&](const Writer& writer) { return reads(*statement, *writer.written); });
    if (latest != recent.rend())
      edits.replace(i, {delay.handle()(kUnits[int{latest->unit}], distance(*latest)), borrow(item)});
    const Register* written =
        (statement->shape().written & 1U) != 0 ? try_as<Register>(statement->operands()[0]) : nullptr;
    if (written != nullptr && unit != kOtherUnit) recent.push_back({written, unit, issued[unit]});
  }
  edits.apply(module);
}

int64_t loop_cycles(Module& body) {
  static const Class& branch = instruction_class("BranchInstruction");
  const std::span children(body.children, body.size);
  const auto loop = std::find_if(children.begin(), children.end(), [](Item* item) {
    return (item->nature() & kIsModule) != 0 && view(static_cast<Module*>(item)->name) == "loopBody";
  });
  if (loop == children.end()) return -1;
  int64_t cycles = 0;
  int64_t last_matrix = INT32_MIN;
  bool has_ended = false;
  each_leaf(*loop, [&](Item* leaf) {
    Statement* statement = as_statement(leaf);
    if (statement == nullptr || has_ended) return;
    ++cycles;
    if (statement->style() == Style::Matrix)
      last_matrix = cycles = std::max(cycles, last_matrix + issue_latency(*statement));
    PyObject* target =
        class_of(leaf).is_a(branch) && !statement->operands().empty() ? statement->operands()[0] : nullptr;
    has_ended = target != nullptr && PyUnicode_Check(target) && view(target) == "label_LoopBeginL";
  });
  return cycles;
}

}  // namespace wavesmith::rocisa
