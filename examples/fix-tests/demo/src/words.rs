/// Counts the words in `text`.
pub fn words(text: &str) -> usize {
    text.split(' ').count()
}
