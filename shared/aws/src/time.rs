use aws_smithy_types::DateTime;
use settle_core::Time;

pub(crate) fn time_of(time: &DateTime) -> Time {
    Time(time.to_millis().unwrap_or_default().try_into().unwrap_or_default())
}
