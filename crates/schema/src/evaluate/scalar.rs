//! The checks that apply no subschema, and what each costs.

use underlay_protocol::json::{Kind, Value};

use super::{Fault, Run, Verdict};
use crate::{
    budget::Halt,
    node::{PatternId, Scalar},
};

/// How far a remainder may be from zero, or from the divisor, for `multipleOf` to pass.
const TOLERANCE: f64 = 1.1920929e-7;

impl<'a> Run<'a> {
    #[inline(never)]
    pub(super) fn scalar<const EXPLAIN: bool>(&mut self, check: &'a Scalar, value: Value<'a>) -> Verdict {
        let (passed, fault) = match (check, value.as_str()) {
            (Scalar::Among(constants), _) => {
                let held = constants.hold(value, &mut self.budget.spellings, &mut self.budget.meter)?;
                (held, Fault::Among(constants))
            }
            (&Scalar::Bound(relation, limit), _) => {
                (self.number(value)?.is_none_or(|x| relation.holds(x, limit)), Fault::Bound(relation, limit))
            }
            (&Scalar::MultipleOf(divisor), _) => {
                (self.is_multiple(value, divisor)?, Fault::MultipleOf(divisor))
            }
            (&Scalar::Size(kind, relation, limit), text) if kind == value.kind() => {
                let holds = |size: usize| relation.holds(size as f64, limit);
                let passed = match text {
                    // A code point takes one to four bytes, which usually settles it without counting.
                    Some(text) if holds(text.len()) && holds(text.len().div_ceil(4)) => true,
                    Some(text) => self.budget.meter.read(text).map(|()| holds(text.chars().count()))?,
                    None => holds(value.items().len() + value.members().len()),
                };
                (passed, Fault::Size(kind, relation, limit))
            }
            (&Scalar::Pattern(id), Some(text)) => {
                (self.matches(id, text)?, Fault::Pattern(&self.graph.patterns[id.0 as usize]))
            }
            (Scalar::Format(format), Some(text)) => {
                self.budget.meter.spend(format.cost(text))?;
                ((format.accepts)(text), Fault::Format(format.name))
            }
            (Scalar::UniqueItems, _) => {
                (!self.budget.spellings.has_duplicates(value, &mut self.budget.meter)?, Fault::Duplicates)
            }
            (Scalar::Requires(name, needed), _) if self.has_member(value, name)? => {
                return self.has_members::<EXPLAIN>(value, needed, Some(name));
            }
            _ => return Ok(true),
        };
        Ok(self.require::<EXPLAIN>(passed, value, fault))
    }

    #[inline]
    fn number(&mut self, value: Value<'a>) -> Result<Option<f64>, Halt> {
        let Some(literal) = value.as_literal() else { return Ok(None) };
        self.budget.meter.spend(literal.len() / 2)?;
        Ok(value.as_f64())
    }

    pub(super) fn is_integer(&mut self, value: Value<'a>) -> Verdict {
        let is_plain = |literal: &str| literal.len() <= 16 && !literal.bytes().any(|b| b == b'.' || b > b'9');
        Ok(value.as_literal().is_some_and(is_plain) || self.number(value)?.is_some_and(|x| x.fract() == 0.0))
    }

    fn is_multiple(&mut self, value: Value<'a>, divisor: f64) -> Verdict {
        let Some(number) = self.number(value)? else { return Ok(true) };
        // An exact remainder takes a round of long division for each bit between the two exponents.
        let exponent = |x: f64| (x.abs().to_bits() >> 52) as usize;
        self.budget.meter.spend(exponent(number).saturating_sub(exponent(divisor)) / 4)?;
        let remainder = number % divisor;
        Ok(remainder.abs() < TOLERANCE || (divisor - remainder).abs() < TOLERANCE)
    }

    #[inline]
    pub(super) fn matches(&mut self, id: PatternId, text: &str) -> Verdict {
        self.graph.patterns[id.0 as usize].is_match(text, &mut self.budget.patterns, &mut self.budget.meter)
    }

    #[inline(never)]
    pub(super) fn has_member(&mut self, object: Value<'a>, name: &str) -> Verdict {
        let probes = (object.members().len() + 1).ilog2() as usize + 1;
        self.budget.meter.spend(probes * (1 + name.len() / 8))?;
        Ok(object.kind() == Kind::Object && object.get(name).is_some())
    }

    pub(super) fn has_members<const EXPLAIN: bool>(
        &mut self,
        object: Value<'a>,
        names: &'a [Box<str>],
        because: Option<&'a str>,
    ) -> Verdict {
        for name in names {
            let present = self.has_member(object, name)?;
            if !self.require::<EXPLAIN>(present, object, Fault::Missing { name, because }) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
