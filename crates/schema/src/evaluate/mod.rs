//! Applies a graph to a value.
//!
//! Everything here is written once for two passes. The first only finds the verdict and stops at the first
//! fault. The second, with `EXPLAIN`, runs on failure and goes on until it has enough faults to report.

mod fault;
mod scalar;

use underlay_protocol::json::{Kind, Value};

use self::fault::Fault;
use crate::{
    Budget,
    budget::{Halt, MAX_DEPTH},
    node::{Check, Graph, Members, NodeId, Types},
    place::pointer,
};

const MAX_FAULTS: usize = 10;

type Verdict = Result<bool, Halt>;

pub(crate) fn validate(graph: &Graph, data: Value<'_>, budget: &mut Budget) -> Result<(), Vec<String>> {
    let mut run = Run { graph, budget, depth: 0, faults: Vec::new() };
    let halt = match run.apply::<false>(graph.root, data) {
        Ok(true) => return Ok(()),
        Ok(false) => run.apply::<true>(graph.root, data).err(),
        Err(halt) => Some(halt),
    };
    let faults = run.faults.iter().map(|(at, fault)| format!("{}: {fault}", pointer(data, *at)));
    let mut messages: Vec<_> = faults.chain(halt.map(|halt| format!("(root): {halt}"))).collect();
    messages.dedup();
    Err(messages)
}

struct Run<'a> {
    graph: &'a Graph,
    budget: &'a mut Budget,
    depth: u32,
    faults: Vec<(Value<'a>, Fault<'a>)>,
}

impl<'a> Run<'a> {
    /// Notes a fault unless `passed`, and says whether to go on. While explaining, a fault is only a reason
    /// to stop once there are enough.
    #[inline]
    fn require<const EXPLAIN: bool>(&mut self, passed: bool, at: Value<'a>, fault: Fault<'a>) -> bool {
        if EXPLAIN && !passed {
            self.faults.push((at, fault));
            return self.faults.len() < MAX_FAULTS;
        }
        passed
    }

    #[inline(always)]
    fn apply<const EXPLAIN: bool>(&mut self, id: NodeId, value: Value<'a>) -> Verdict {
        let node = &self.graph.nodes[id.0 as usize];
        self.budget.meter.spend(1)?;
        let fits = node.types.has(Types::of(value.kind()))
            || node.types.has(Types::INTEGER) && self.is_integer(value)?;
        if !fits {
            return Ok(self.require::<EXPLAIN>(false, value, Fault::Type(node.types, value.kind())));
        }
        if node.checks.is_empty() { Ok(true) } else { self.checks::<EXPLAIN>(&node.checks, value) }
    }

    #[inline(never)]
    fn checks<const EXPLAIN: bool>(&mut self, checks: &'a [Check], value: Value<'a>) -> Verdict {
        if self.depth == MAX_DEPTH {
            return Err(Halt::TooDeep);
        }
        self.depth += 1;
        let mut verdict = Ok(true);
        for check in checks {
            verdict = self.check::<EXPLAIN>(check, value);
            if !matches!(verdict, Ok(true)) {
                break;
            }
        }
        self.depth -= 1;
        verdict
    }

    // The longer arms are calls, which keeps this frame quick to enter, and small: `MAX_DEPTH` of them must fit.
    #[inline]
    fn check<const EXPLAIN: bool>(&mut self, check: &'a Check, value: Value<'a>) -> Verdict {
        self.budget.meter.spend(1)?;
        match check {
            Check::Scalar(scalar) => self.scalar::<EXPLAIN>(scalar, value),
            Check::Items { leading, rest } => self.items::<EXPLAIN>(leading, *rest, value),
            Check::Contains(id) => self.contains::<EXPLAIN>(*id, value),
            Check::Members(members) => self.members::<EXPLAIN>(members, value),
            Check::PropertyNames(id) => self.property_names::<EXPLAIN>(*id, value),
            Check::IfPresent(name, id) if self.has_member(value, name)? => self.apply::<EXPLAIN>(*id, value),
            Check::IfPresent(..) => Ok(true),
            Check::Also(id) => self.apply::<EXPLAIN>(*id, value),
            Check::AnyOf(ids) => self.count::<EXPLAIN>(ids, 1, value),
            Check::OneOf(ids) => self.count::<EXPLAIN>(ids, 2, value),
            Check::Not(id) => self.not::<EXPLAIN>(*id, value),
            Check::If { condition, then, otherwise } => {
                match if self.apply::<false>(*condition, value)? { then } else { otherwise } {
                    Some(id) => self.apply::<EXPLAIN>(*id, value),
                    None => Ok(true),
                }
            }
        }
    }

    #[inline(never)]
    fn not<const EXPLAIN: bool>(&mut self, id: NodeId, value: Value<'a>) -> Verdict {
        let matched = self.apply::<false>(id, value)?;
        Ok(self.require::<EXPLAIN>(!matched, value, Fault::Not))
    }

    /// Counts matching branches up to `enough`, and passes if that comes to one.
    #[inline(never)]
    fn count<const EXPLAIN: bool>(&mut self, ids: &[NodeId], enough: u8, value: Value<'a>) -> Verdict {
        let mut matched = 0;
        for &id in ids {
            matched += u8::from(self.apply::<false>(id, value)?);
            if matched == enough {
                break;
            }
        }
        let fault = if matched > 1 { Fault::ManyBranches } else { Fault::NoBranch { exclusive: enough > 1 } };
        Ok(self.require::<EXPLAIN>(matched == 1, value, fault))
    }

    #[inline(never)]
    fn items<const EXPLAIN: bool>(
        &mut self,
        leading: &[NodeId],
        rest: Option<NodeId>,
        array: Value<'a>,
    ) -> Verdict {
        for (index, item) in array.items().enumerate() {
            let Some(id) = leading.get(index).copied().or(rest) else { break };
            if !self.apply::<EXPLAIN>(id, item)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline(never)]
    fn contains<const EXPLAIN: bool>(&mut self, id: NodeId, array: Value<'a>) -> Verdict {
        for item in array.items() {
            if self.apply::<false>(id, item)? {
                return Ok(true);
            }
        }
        Ok(self.require::<EXPLAIN>(array.kind() != Kind::Array, array, Fault::Contains))
    }

    #[inline(never)]
    fn property_names<const EXPLAIN: bool>(&mut self, id: NodeId, object: Value<'a>) -> Verdict {
        for (name, _) in object.named_members() {
            let allowed = self.apply::<false>(id, name)?;
            if !self.require::<EXPLAIN>(allowed, name, Fault::Name) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline(never)]
    fn members<const EXPLAIN: bool>(&mut self, rules: &'a Members, object: Value<'a>) -> Verdict {
        let mut missing = rules.required.len();
        for (name, value) in object.members() {
            self.budget.meter.read(name)?;
            let member = rules.named.get(name);
            missing -= usize::from(member.is_some_and(|member| member.required));
            let mut schema = member.and_then(|member| member.schema);
            let mut covered = false;
            for &(pattern, id) in &rules.patterned {
                if self.matches(pattern, name)? {
                    covered = true;
                    if !self.apply::<EXPLAIN>(id, value)? {
                        return Ok(false);
                    }
                }
            }
            if !covered {
                schema = schema.or(rules.additional);
            }
            if let Some(id) = schema
                && !self.apply::<EXPLAIN>(id, value)?
            {
                return Ok(false);
            }
        }
        if missing == 0 || object.kind() != Kind::Object {
            return Ok(true);
        }
        if EXPLAIN { self.has_members::<true>(object, &rules.required, None) } else { Ok(false) }
    }
}
