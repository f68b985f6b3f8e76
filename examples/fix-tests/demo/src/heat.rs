/// Converts degrees Celsius to Fahrenheit.
pub fn fahrenheit(celsius: i32) -> i32 {
    celsius * 9 / 5 - 32
}
