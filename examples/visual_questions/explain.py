"""Find which words of a question fix a model's answer about a picture, as the Anchors paper does.

    pip install ".[export]"
    python examples/visual_questions/explain.py

The model is BLIP (Li et al., 2022), which is downloaded from Hugging Face and takes 1.5 GB. The
picture is the cat that comes with scikit-image.
"""

from typing import Any

import skimage.data
import torch
import transformers

from xdl_monitor import anchor_text

MODEL = "Salesforce/blip-vqa-base"
QUESTIONS = ["What animal is this?", "What color are the eyes?", "Where is the cat?"]
# As in the paper, a word is replaced by another of its part of speech.
WORD_CLASSES = [
    ["what", "which", "where", "why"],
    ["animal", "color", "floor", "eyes", "cat"],
    ["is", "are", "was"],
    ["this", "that", "the"],
]
SUBSTITUTES = {
    word: [other for other in words if other != word] for words in WORD_CLASSES for word in words
}
MAX_ANSWER_TOKENS = 10


class Answerer:
    """Answers questions about one picture, which is encoded only once."""

    @torch.inference_mode()
    def __init__(self, picture: Any) -> None:
        self.processor = transformers.BlipProcessor.from_pretrained(MODEL)
        self.model = transformers.BlipForQuestionAnswering.from_pretrained(MODEL)
        pixels = self.processor(images=picture, return_tensors="pt").pixel_values
        self._patches = self.model.vision_model(pixels).last_hidden_state
        self._answers: dict[str, str] = {}

    def __call__(self, questions: list[str]) -> list[str]:
        if new := [question for question in questions if question not in self._answers]:
            self._answers.update(zip(new, self._generate(new), strict=True))
        return [self._answers[question] for question in questions]

    @torch.inference_mode()
    def _generate(self, questions: list[str]) -> list[str]:
        """Do what `model.generate` does after it has encoded the picture."""
        model, config = self.model, self.model.config.text_config
        tokens = self.processor.tokenizer(questions, padding=True, return_tensors="pt")
        encoded = model.text_encoder(
            tokens.input_ids, tokens.attention_mask, encoder_hidden_states=self._patches
        )
        answers = model.text_decoder.generate(
            torch.full((len(questions), 1), config.bos_token_id),
            encoder_hidden_states=encoded.last_hidden_state,
            encoder_attention_mask=tokens.attention_mask,
            eos_token_id=config.sep_token_id,
            pad_token_id=config.pad_token_id,
            max_new_tokens=MAX_ANSWER_TOKENS,
        )
        return list(self.processor.batch_decode(answers, skip_special_tokens=True))


def main() -> None:
    answer = Answerer(skimage.data.chelsea())
    for question in QUESTIONS:
        anchor = anchor_text(answer, question, settings={"replace_with": SUBSTITUTES})
        print(question, anchor.summary, sep="\n  ")
        for example in anchor.examples[:3]:
            print(f"    {example}")


if __name__ == "__main__":
    main()
