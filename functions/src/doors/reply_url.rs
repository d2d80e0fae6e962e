//! Where a reply may go. Whoever can invoke the function chooses the URL, and need not be CloudFormation.

use http::Uri;
use settle_core::ports::SecretUrl;
use settle_spec::Account;

/// Reads the URL with the parser that will send it, so that the two cannot disagree about the host.
pub(super) fn is_allowed(url: &SecretUrl, account: &Account, extra_origins: &[String]) -> bool {
    let Ok(uri) = url.0.parse::<Uri>() else { return false };
    let (Some(scheme), Some(authority)) = (uri.scheme_str(), uri.authority()) else { return false };
    if authority.as_str().contains('@') {
        return false;
    }
    let origins = [format!("{scheme}://{authority}"), format!("{scheme}://{}:*", authority.host())];
    let is_cloudformation = scheme == "https" && is_response_bucket(authority.as_str(), uri.path(), account);
    is_cloudformation || extra_origins.iter().any(|extra| origins.contains(extra))
}

fn is_response_bucket(host: &str, path: &str, Account { region, partition, .. }: &Account) -> bool {
    let bucket = format!("cloudformation-custom-resource-response-{}", region.replace('-', ""));
    let domain = match partition.as_str() {
        "aws-cn" => "amazonaws.com.cn",
        "aws-eusc" => "amazonaws.eu",
        "aws-iso" => "c2s.ic.gov",
        "aws-iso-b" => "sc2s.sgov.gov",
        "aws-iso-e" => "cloud.adc-e.uk",
        "aws-iso-f" => "csp.hci.ic.gov",
        _ => "amazonaws.com",
    };
    let regional =
        ["s3-", "s3.", "s3.dualstack.", "s3-fips.", "s3-fips.dualstack."].map(|form| format!("{form}{region}"));
    regional.iter().map(String::as_str).chain(["s3"]).any(|s3| {
        let is_virtual_hosted = host == format!("{bucket}.{s3}.{domain}");
        let is_path_style = host == format!("{s3}.{domain}") && path.starts_with(&format!("/{bucket}/"));
        is_virtual_hosted || is_path_style
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(url: &str, extra: &[&str]) -> bool {
        let account = Account { id: "123456789012".into(), region: "eu-west-1".into(), partition: "aws".into() };
        let url = SecretUrl(url.replace("BUCKET", "cloudformation-custom-resource-response-euwest1"));
        is_allowed(&url, &account, &extra.iter().map(|&origin| origin.into()).collect::<Vec<_>>())
    }

    #[test]
    fn the_response_bucket_is_allowed_under_each_of_its_names() {
        for url in [
            "https://BUCKET.s3.amazonaws.com/arn%3Aaws%7Cid?X-Amz-Signature=1",
            "https://BUCKET.s3-eu-west-1.amazonaws.com/key",
            "https://BUCKET.s3.eu-west-1.amazonaws.com/key",
            "https://s3.eu-west-1.amazonaws.com/BUCKET/key",
        ] {
            assert!(allowed(url, &[]), "{url}");
        }
    }

    #[test]
    fn nothing_else_is_allowed() {
        for url in [
            "http://BUCKET.s3.amazonaws.com/key",
            "https://BUCKET.s3.amazonaws.com:8443/key",
            "https://BUCKET.s3.amazonaws.com.example.invalid/key",
            "https://BUCKET.s3.amazonaws.com@example.invalid/key",
            "https://BUCKET-2.s3.amazonaws.com/key",
            "https://s3.amazonaws.com/BUCKET-2/key",
            "https://example.invalid/BUCKET/key",
            "http://localhost:4566/key",
            "/key",
            "",
        ] {
            assert!(!allowed(url, &[]), "{url}");
        }
    }

    #[test]
    fn an_extra_origin_may_leave_its_port_open_and_nothing_else() {
        let extra = ["http://localhost:*", "http://127.0.0.1:4566"];
        assert!(allowed("http://localhost:9/key", &extra) && allowed("http://127.0.0.1:4566/key", &extra));
        for url in
            ["http://127.0.0.1:9/key", "http://localhost.example.invalid/key", "http://localhost:9@example.invalid/"]
        {
            assert!(!allowed(url, &extra), "{url}");
        }
    }
}
