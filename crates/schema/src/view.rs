//! Shows the tape to `jsonschema`, and counts each look against the budget.

use std::{borrow::Cow, cell::Cell};

use jsonschema::{
    JsonType,
    json::{Array, Json, JsonNumber, Node, NodeIdentity, Object},
};
use underlay_protocol::json::{Items, Kind, Members, Value};

pub struct Tape;

impl Json for Tape {
    type Node<'a> = View<'a>;
    type PreparedKey = String;
    type StringBuffer = ();
    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }
    fn with_string_node<T>(_: &mut (), string: &str, f: impl FnOnce(View<'_>) -> T) -> T {
        f(View { value: Err(string), steps: None })
    }
}

/// A value, or a member's name.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub value: Result<Value<'a>, &'a str>,
    pub steps: Option<&'a Cell<i64>>,
}

#[derive(Clone, Copy)]
pub struct Of<'a, T>(T, Option<&'a Cell<i64>>);

impl<'a> View<'a> {
    #[inline]
    fn look(&self) -> Option<Value<'a>> {
        self.value.ok().filter(|_| self.steps.is_none_or(|steps| steps.replace(steps.get() - 1) > 0))
    }
    #[inline]
    fn of(&self, kind: Kind) -> Option<Of<'a, Value<'a>>> {
        self.look().filter(|value| value.kind() == kind).map(|value| Of(value, self.steps))
    }
}

impl<'a> Node<'a, Tape> for View<'a> {
    type Object = Of<'a, Value<'a>>;
    type Array = Of<'a, Value<'a>>;
    type Number = Of<'a, f64>;
    fn as_object(&self) -> Option<Self::Object> {
        self.of(Kind::Object)
    }
    fn as_array(&self) -> Option<Self::Array> {
        self.of(Kind::Array)
    }
    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.value.err().or_else(|| self.look()?.as_str()).map(Cow::Borrowed)
    }
    fn as_number(&self) -> Option<Self::Number> {
        Some(Of(self.look()?.as_f64()?, None))
    }
    fn is_number(&self) -> bool {
        self.json_type() == JsonType::Number
    }
    fn as_boolean(&self) -> Option<bool> {
        self.look()?.as_bool()
    }
    fn is_null(&self) -> bool {
        self.json_type() == JsonType::Null
    }
    fn json_type(&self) -> JsonType {
        match self.look().map_or(Kind::String, Value::kind) {
            Kind::Null => JsonType::Null,
            Kind::Bool => JsonType::Boolean,
            Kind::Number => JsonType::Number,
            Kind::String => JsonType::String,
            Kind::Array => JsonType::Array,
            Kind::Object => JsonType::Object,
        }
    }
    fn to_value(&self) -> Cow<'a, serde_json::Value> {
        Cow::Owned(
            self.value.map_or_else(Into::into, |value| {
                serde_json::from_str(&value.to_canonical()).unwrap_or_default()
            }),
        )
    }
    fn identity(&self) -> Option<NodeIdentity> {
        self.value.ok().map(|value| NodeIdentity::new(value.position()))
    }
}

impl JsonNumber for Of<'_, f64> {
    fn as_u64(&self) -> Option<u64> {
        (self.0 as u64 as f64 == self.0).then_some(self.0 as u64)
    }
    fn as_i64(&self) -> Option<i64> {
        (self.0 as i64 as f64 == self.0).then_some(self.0 as i64)
    }
    fn as_f64(&self) -> Option<f64> {
        Some(self.0)
    }
    fn as_str(&self) -> Cow<'_, str> {
        self.0.to_string().into()
    }
    fn to_number(&self) -> Cow<'_, serde_json::Number> {
        Cow::Owned(serde_json::Number::from_f64(self.0).unwrap_or(0.into()))
    }
    fn is_integer(&self) -> bool {
        self.0.fract() == 0.0
    }
}

impl<'a> Object<'a, Tape> for Of<'a, Value<'a>> {
    type Node = View<'a>;
    type MemberName = &'a str;
    type MembersIter = Of<'a, Members<'a>>;
    fn len(&self) -> usize {
        self.0.members().len()
    }
    fn get(&self, key: &String) -> Option<View<'a>> {
        self.0.get(key).map(|value| View { value: Ok(value), steps: self.1 })
    }
    fn members(&self) -> Self::MembersIter {
        Of(self.0.members(), self.1)
    }
}

impl<'a> Array<'a, Tape> for Of<'a, Value<'a>> {
    type Node = View<'a>;
    type ElementsIter = Of<'a, Items<'a>>;
    fn len(&self) -> usize {
        self.0.items().len()
    }
    fn elements(&self) -> Self::ElementsIter {
        Of(self.0.items(), self.1)
    }
}

impl<'a> Iterator for Of<'a, Members<'a>> {
    type Item = (&'a str, View<'a>);
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|(name, value)| (name, View { value: Ok(value), steps: self.1 }))
    }
}

impl<'a> Iterator for Of<'a, Items<'a>> {
    type Item = View<'a>;
    fn next(&mut self) -> Option<View<'a>> {
        self.0.next().map(|value| View { value: Ok(value), steps: self.1 })
    }
}
