//! The part of the grammar that follows a backslash, and group names.

use super::{
    class::Named,
    property::{is_identifier, lookup},
    syntax::{Parsed, Reader, Token},
};

const INVALID: &str = "invalid escape";

impl Reader<'_> {
    /// An escape outside a class.
    pub(super) fn escape(&mut self) -> Parsed<Token> {
        if let Some(letter) = self.next_if(|c| c == 'b' || c == 'B') {
            return Ok(Token::Boundary { inverted: letter == 'B' });
        }
        if let Some(name) = self.attempt(|reader| reader.eat("k<").then(|| reader.name())?) {
            return Ok(Token::NamedReference(name));
        }
        // Without `u`, digits are valid whether or not a group has that number.
        if self.unicode
            && !self.rest.starts_with('0')
            && let Some(number) = self.number(10, usize::MAX)
        {
            return Ok(Token::Reference(number));
        }
        self.character_escape(false)
    }

    pub(super) fn class_atom(&mut self) -> Parsed<Token> {
        if let Some(low) = self.low_surrogate.take() {
            return Ok(Token::Char(low));
        }
        let atom = match self.next()? {
            '\\' if self.eat("b") => Token::Char(8),
            '\\' if self.eat("-") => Token::Char('-'.into()),
            '\\' => self.character_escape(true)?,
            literal => Token::Char(literal.into()),
        };
        Ok(match atom {
            Token::Char(point @ 0x1_0000..) if !self.unicode => {
                self.low_surrogate = Some(0xdc00 + (point & 0x3ff));
                Token::Char(0xd800 + ((point - 0x1_0000) >> 10))
            }
            atom => atom,
        })
    }

    fn character_escape(&mut self, in_class: bool) -> Parsed<Token> {
        let (start, unicode) = (self.rest, self.unicode);
        let letter = self.next()?;
        let named = |named| Ok(Token::Named(named, letter.is_ascii_uppercase()));
        let point = match letter {
            'd' | 'D' => return named(Named::Digit),
            's' | 'S' => return named(Named::Space),
            'w' | 'W' => return named(Named::Word),
            'p' | 'P' if unicode => return named(self.property().ok_or("unknown Unicode property")?),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            'c' => {
                let lenient = in_class && !unicode;
                let control =
                    self.next_if(|c| c.is_ascii_alphabetic() || lenient && matches!(c, '0'..='9' | '_'));
                if control.is_none() && !unicode {
                    // The backslash stands for itself, and the `c` is read again.
                    self.rest = start;
                    return Ok(Token::Char('\\'.into()));
                }
                control.map(|control| u32::from(control) % 32)
            }
            '0' if !self.rest.starts_with(|c: char| c.is_ascii_digit()) => Some(0),
            '0'..='7' if !unicode => {
                self.rest = start;
                self.number(8, if letter < '4' { 3 } else { 2 })
            }
            'x' => self.hex(2),
            'u' => self.unicode_escape(unicode),
            _ if "^$\\.*+?()[]{}|/".contains(letter) => Some(letter.into()),
            _ => None,
        };
        self.stray_k |= letter == 'k';
        point.or((!unicode).then_some(letter.into())).map(Token::Char).ok_or(INVALID)
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        let before = self.rest.len();
        self.attempt(|reader| reader.number(16, digits).filter(|_| before - reader.rest.len() == digits))
    }

    /// What follows `\u`. Braces and surrogate pairs are understood only if `unicode`.
    fn unicode_escape(&mut self, unicode: bool) -> Option<u32> {
        if unicode && self.eat("{") {
            return self.number(16, usize::MAX).filter(|&point| point <= char::MAX.into() && self.eat("}"));
        }
        let unit = self.hex(4)?;
        let low = self.attempt(|reader| {
            (unicode && (0xd800..0xdc00).contains(&unit) && reader.eat("\\u")).then_some(())?;
            reader.hex(4).filter(|low| (0xdc00..0xe000).contains(low))
        });
        Some(low.map_or(unit, |low| 0x1_0000 + ((unit & 0x3ff) << 10) + (low & 0x3ff)))
    }

    fn property(&mut self) -> Option<Named> {
        let (name, rest) = self.rest.strip_prefix('{')?.split_once('}')?;
        self.rest = rest;
        lookup(name).map(Named::Property)
    }

    /// A group's name and its closing `>`.
    pub(super) fn name(&mut self) -> Option<String> {
        let mut name = String::new();
        while name.is_empty() || !self.eat(">") {
            let point = if self.eat("\\u") { self.unicode_escape(true)? } else { self.next().ok()?.into() };
            name.push(char::from_u32(point).filter(|_| is_identifier(point, name.is_empty()))?);
        }
        Some(name)
    }
}
