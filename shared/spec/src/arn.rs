//! ARNs, and the wildcards that IAM matches them with.

/// The parts of `arn:partition:service:region:account:resource`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arn<'a> {
    pub partition: &'a str,
    pub service: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.strip_prefix("arn:")?.splitn(5, ':');
        let arn = Self {
            partition: parts.next()?,
            service: parts.next()?,
            region: parts.next()?,
            account: parts.next()?,
            resource: parts.next()?,
        };
        (!arn.partition.is_empty() && !arn.service.is_empty() && !arn.resource.is_empty()).then_some(arn)
    }

    /// For an IAM ARN, what it names: `role`, `policy`, `instance-profile`, `root` and so on.
    pub fn iam_kind(&self) -> Option<&'a str> {
        self.resource.split('/').next().filter(|_| self.service == "iam")
    }
}

/// The part after the last `/`; a bare name is returned whole.
pub fn name_in_arn(arn_or_name: &str) -> &str {
    arn_or_name.rsplit_once('/').map_or(arn_or_name, |(_, name)| name)
}

/// IAM's `*` (any run of characters) and `?` (one character). Case matters.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    glob(pattern, text, |wanted, found| wanted == '?' || wanted == found)
}

/// Whether all that `narrow` matches is matched by `wide`. It can wrongly say no, but never wrongly yes.
pub(crate) fn wildcard_covers(wide: &str, narrow: &str) -> bool {
    glob(wide, narrow, |wanted, found| found != '*' && (wanted == '?' || wanted == found))
}

/// `fits` compares a character of the pattern, other than `*`, with one of the text.
fn glob(pattern: &str, text: &str, fits: impl Fn(char, char) -> bool) -> bool {
    let mut pattern = pattern.chars();
    let mut text = text.chars();
    // On a mismatch only the latest star takes one more character, so this is at most quadratic.
    let mut after_star = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some('*') {
            after_star = Some((pattern.clone(), text.clone()));
            continue;
        }
        match (wanted, text.next()) {
            (None, None) => return true,
            (Some(wanted), Some(found)) if fits(wanted, found) => {}
            _ => {
                let Some((pattern_after_star, text_after_star)) = &mut after_star else { return false };
                if text_after_star.next().is_none() {
                    return false;
                }
                pattern = pattern_after_star.clone();
                text = text_after_star.clone();
            }
        }
    }
}

pub fn is_account_id(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|b| b.is_ascii_digit())
}

/// How service principals end in each partition.
const SERVICE_DOMAINS: [&str; 7] = [
    ".amazonaws.com",
    ".amazonaws.com.cn",
    ".amazonaws.eu",
    ".c2s.ic.gov",
    ".sc2s.sgov.gov",
    ".cloud.adc-e.uk",
    ".csp.hci.ic.gov",
];

/// `ec2` for `ec2.amazonaws.com` in any partition's spelling; `None` for what is not a service principal.
pub(crate) fn service_of(principal: &str) -> Option<&str> {
    let service = SERVICE_DOMAINS.iter().find_map(|domain| principal.strip_suffix(domain))?;
    let plain = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-';
    service.split('.').all(|label| !label.is_empty() && label.bytes().all(plain)).then_some(service)
}

/// What an OIDC provider's condition keys start with: its ARN without the front, or a built-in provider's own name.
pub(crate) fn oidc_issuer(provider: &str) -> &str {
    Arn::parse(provider).and_then(|arn| arn.resource.strip_prefix("oidc-provider/")).unwrap_or(provider)
}
