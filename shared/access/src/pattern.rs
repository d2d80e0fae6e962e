//! Sets of texts, as a policy's wildcards or the catalogue's ARN formats describe them.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pattern {
    /// For people.
    pub text: String,
    pub tokens: Vec<Token>,
    /// The characters before the first wildcard. Most pairs of patterns are told apart by these alone.
    pub prefix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Exactly(char),
    One(Class),
    /// None or more.
    Many(Class),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Any,
    NoColon,
    NoColonOrSlash,
}

pub const STAR: Token = Token::Many(Class::Any);

impl Token {
    pub fn accepts(self, character: char) -> bool {
        match self {
            Self::Exactly(wanted) => wanted == character,
            Self::One(class) | Self::Many(class) => match class {
                Class::Any => true,
                Class::NoColon => character != ':',
                Class::NoColonOrSlash => !matches!(character, ':' | '/'),
            },
        }
    }

    pub fn is_many(self) -> bool {
        matches!(self, Self::Many(_))
    }

    pub fn character(self) -> Option<char> {
        if let Self::Exactly(character) = self { Some(character) } else { None }
    }

    /// A character of a policy, in which `*` and `?` are wildcards.
    pub fn of_glob(character: char) -> Self {
        match character {
            '*' => STAR,
            '?' => Self::One(Class::Any),
            _ => Self::Exactly(character),
        }
    }
}

impl Pattern {
    pub fn new(text: impl Into<String>, mut tokens: Vec<Token>) -> Self {
        tokens.dedup_by(|next, before| *next == STAR && *before == STAR);
        Self { text: text.into(), prefix: tokens.iter().map_while(|token| token.character()).collect(), tokens }
    }

    pub fn glob(text: &str) -> Self {
        Self::new(text, text.chars().map(Token::of_glob).collect())
    }

    pub fn literal(text: &str) -> Self {
        Self::new(text, text.chars().map(Token::Exactly).collect())
    }

    /// The ARNs of a format such as `arn:${Partition}:s3:::${BucketName}`.
    pub fn of_format(format: &str, partition: &str) -> Self {
        let text = format.replacen("${Partition}", partition, 1);
        let (mut tokens, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, (name, after))) = rest.split_once("${").and_then(|(a, b)| Some((a, b.split_once('}')?)))
        {
            tokens.extend(before.chars().map(Token::of_glob));
            if colons(&tokens) < 5 {
                tokens.push(Token::Many(Class::NoColon));
            } else {
                tokens.extend([Token::One(class_of(name)), Token::Many(class_of(name))]);
            }
            rest = after;
        }
        tokens.extend(rest.chars().map(Token::of_glob));
        Self::new(text, tokens)
    }

    /// IAM takes the fields that an ARN lacks for `*`.
    pub fn with_all_arn_fields(mut self) -> Self {
        if self.prefix.starts_with("arn:") {
            for _ in colons(&self.tokens)..5 {
                self.tokens.extend([Token::Exactly(':'), STAR]);
            }
        }
        self
    }

    /// The same, with each wildcard before an ARN's last field kept inside its own field.
    pub fn field_by_field(&self) -> Self {
        let mut tokens = self.tokens.clone();
        let colons = tokens.iter().enumerate().filter(|(_, token)| **token == Token::Exactly(':'));
        let last_field = colons.map(|(index, _)| index).nth(4).unwrap_or_default();
        for token in &mut tokens[..last_field] {
            match token {
                Token::One(class) | Token::Many(class) => *class = Class::NoColon,
                Token::Exactly(_) => {}
            }
        }
        Self { tokens, text: self.text.clone(), prefix: self.prefix.clone() }
    }

    pub fn is_everything(&self) -> bool {
        self.tokens == [STAR]
    }

    /// `false` proves that no text matches both.
    pub fn may_overlap(&self, other: &Self) -> bool {
        self.prefix.starts_with(&other.prefix) || other.prefix.starts_with(&self.prefix)
    }

    pub fn matches(&self, text: &str) -> bool {
        text.starts_with(&self.prefix)
            && text.chars().fold(self.start(), |reached, character| self.advance(&reached, character)).last()
                == Some(&self.tokens.len())
    }

    /// The positions among the tokens that the empty text reaches, in order.
    pub fn start(&self) -> Vec<usize> {
        self.with_skips([0].into_iter())
    }

    /// The positions that one more character reaches.
    pub fn advance(&self, reached: &[usize], character: char) -> Vec<usize> {
        self.with_skips(reached.iter().filter_map(|&position| self.after(position, character)))
    }

    pub fn after(&self, position: usize, character: char) -> Option<usize> {
        let token = self.tokens.get(position).filter(|token| token.accepts(character))?;
        Some(if token.is_many() { position } else { position + 1 })
    }

    fn with_skips(&self, positions: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut all: Vec<usize> = Vec::new();
        for mut position in positions {
            while all.last() < Some(&position) {
                // A star can make up for whatever came before it, so the earlier positions add nothing.
                if self.tokens.get(position) == Some(&STAR) {
                    all.clear();
                }
                all.push(position);
                position += usize::from(self.tokens.get(position).is_some_and(|token| token.is_many()));
            }
        }
        all
    }
}

fn colons(tokens: &[Token]) -> usize {
    tokens.iter().filter(|token| **token == Token::Exactly(':')).count()
}

/// The catalogue does not say which characters a name may have. These are the ones that decide common mistakes.
fn class_of(variable: &str) -> Class {
    match variable {
        "BucketName" | "QueueName" => Class::NoColonOrSlash,
        _ if variable.ends_with("WithPath") => Class::NoColon,
        _ => Class::Any,
    }
}
