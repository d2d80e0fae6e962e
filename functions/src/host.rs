//! The clock, randomness and metrics that the core is given on Lambda.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use settle_core::{
    Time,
    ports::{Host, Metric},
};
use uuid::Uuid;

pub(crate) struct LambdaHost {
    pub installation: String,
}

impl Host for LambdaHost {
    fn now(&self) -> Time {
        Time(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64)
    }

    fn unique(&self) -> String {
        // Callers may keep only the start, and a UUID has a fixed digit there. The XOR makes that digit random too.
        let (high, low) = Uuid::new_v4().as_u64_pair();
        format!("{:016x}{low:016x}", high ^ low)
    }

    fn metric(&self, metric: Metric, value: f64) {
        println!("{}", self.embedded(metric, value));
    }
}

impl LambdaHost {
    /// CloudWatch's embedded metric format: a log line, so it takes no call and no permission.
    fn embedded(&self, metric: Metric, value: f64) -> Value {
        let name = format!("{metric:?}");
        let unit = if name.ends_with("Seconds") { "Seconds" } else { "Count" };
        let directive =
            json!({"Namespace": "Settle", "Dimensions": [["Installation"]], "Metrics": [{"Name": name, "Unit": unit}]});
        json!({
            "_aws": {"Timestamp": self.now().0, "CloudWatchMetrics": [directive]},
            "Installation": self.installation,
            name: value,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_line_declares_the_value_and_the_dimension_that_it_holds() {
        let line = LambdaHost { installation: "prod".into() }.embedded(Metric::RunSeconds, 9.5);
        let directive = &line["_aws"]["CloudWatchMetrics"][0];
        assert_eq!(directive["Metrics"], json!([{"Name": "RunSeconds", "Unit": "Seconds"}]));
        assert_eq!(line["RunSeconds"], 9.5);
        assert_eq!(line[directive["Dimensions"][0][0].as_str().unwrap()], "prod");
    }
}
