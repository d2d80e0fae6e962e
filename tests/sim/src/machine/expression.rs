//! The few forms of JSONata that the state machine uses. Any other is refused when the file is read.

use serde_json::{Map, Value};

#[derive(Debug, serde::Deserialize)]
#[serde(try_from = "Value")]
pub enum Expression {
    Literal(Value),
    Object(Vec<(String, Expression)>),
    /// `$name.field.field`
    Path(Vec<String>),
    /// `PATH = 'text'`
    Equals(Box<Expression>, String),
    /// `$lookup(PATH, PATH)`
    Lookup(Box<Expression>, Box<Expression>),
}

pub struct Scope<'a> {
    pub variables: &'a Map<String, Value>,
    pub input: &'a Value,
    /// `$states.result`, or `$states.errorOutput` in a Catch.
    pub result: &'a Value,
}

impl Expression {
    /// `None` is Step Functions' `States.QueryEvaluationError`.
    pub fn evaluate(&self, scope: &Scope<'_>) -> Option<Value> {
        match self {
            Self::Literal(value) => Some(value.clone()),
            Self::Object(fields) => {
                fields.iter().map(|(key, field)| Some((key.clone(), field.evaluate(scope)?))).collect()
            }
            Self::Path(_) => self.find(scope).cloned(),
            Self::Equals(path, text) => Some(path.find(scope).is_some_and(|value| value == text).into()),
            Self::Lookup(map, key) => map.find(scope)?.get(key.find(scope)?.as_str()?).cloned(),
        }
    }

    fn find<'a>(&self, scope: &Scope<'a>) -> Option<&'a Value> {
        let Self::Path(path) = self else { return None };
        let (root, fields) = match path.as_slice() {
            [states, part, fields @ ..] if states == "states" => {
                (if part == "input" { scope.input } else { scope.result }, fields)
            }
            [variable, fields @ ..] => (scope.variables.get(variable)?, fields),
            [] => return None,
        };
        fields.iter().try_fold(root, |value, field| value.get(field))
    }

    fn parse(code: &str) -> Result<Self, String> {
        let code = code.trim();
        let boxed = |code| Self::parse(code).map(Box::new);
        if let Some((map, key)) = code.strip_prefix("$lookup(").and_then(|rest| rest.strip_suffix(')')?.split_once(','))
        {
            return Ok(Self::Lookup(boxed(map)?, boxed(key)?));
        }
        if let Some((path, text)) = code.strip_suffix('\'').and_then(|rest| rest.split_once(" = '")) {
            return Ok(Self::Equals(boxed(path)?, text.into()));
        }
        match code.strip_prefix('$').filter(|path| path.chars().all(|c| c.is_ascii_alphanumeric() || c == '.')) {
            Some(path) => Ok(Self::Path(path.split('.').map(str::to_owned).collect())),
            None => Err(format!("the simulation cannot evaluate {code}")),
        }
    }
}

impl TryFrom<Value> for Expression {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        if let Some(code) = value.as_str().and_then(|text| text.strip_prefix("{%")?.strip_suffix("%}")) {
            return Self::parse(code);
        }
        let Value::Object(fields) = value else { return Ok(Self::Literal(value)) };
        let fields = fields.into_iter().map(|(key, field)| Ok((key, field.try_into()?)));
        fields.collect::<Result<_, String>>().map(Self::Object)
    }
}
